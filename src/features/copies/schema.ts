import { z } from "zod";
import type { ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { kindSchema } from "#runtime/api/schema";

const copyStatus = z.object({
  state: z
    .enum(["Kept", "OnlyCopy", "Copying", "NotKept", "Unused"])
    .describe("OnlyCopy: it is kept, and its registry does not serve it."),
  message: z.string().optional().describe("What is wrong, if anything is."),
  digests: z.array(z.string()).describe("Those that are kept."),
  usedBy: z.array(z.object({ kind: z.string(), name: z.string() })),
});

export const imageCopySchema = kindSchema("An image of another registry that this project needs, and its copy.", {
  spec: z.object({ image: z.string() }),
  status: copyStatus,
});

export type CopyStatus = z.infer<typeof copyStatus>;
export type ImageCopy = z.infer<typeof imageCopySchema>;

export const ImageCopies = served.ImageCopies as ResourceType<ImageCopy>;
