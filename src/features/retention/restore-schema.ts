import { z } from "zod";
import type { ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { kindSchema } from "#runtime/api/schema";
import { referenceNamespace } from "./schemas.ts";

const strings = z.array(z.string());
const restoreReport = z.object({
  restored: z.array(
    z.object({
      repository: z.string(),
      stream: z.boolean().optional().describe("Whether the image stream itself was made again."),
      images: strings,
      tags: strings,
      lostTags: strings.describe("Those whose images have left the trash."),
    }),
  ),
});

export const restoreSchema = kindSchema("Undoes the deletion or the prune of an image, a tag or a stream.", {
  spec: z.object({
    namespace: referenceNamespace,
    reference: z.string().describe("A digest, or a project/stream with or without a tag or digest."),
  }),
  status: restoreReport.optional(),
});

export type Restore = z.infer<typeof restoreSchema>;
export type RestoreReport = z.infer<typeof restoreReport>;

export const Restores = served.Restores as ResourceType<Restore>;
