import { z } from "zod";
import { clusterKind } from "#core/kinds/objects";
import { kindSchema } from "#runtime/api/schema";

const amounts = z.object({ images: z.int(), blobs: z.int(), bytes: z.int() });
const problem = z.object({
  kind: z.string(),
  digest: z.string(),
  why: z.string(),
  images: z.array(z.object({ image: z.string(), tags: z.array(z.string()), inTrash: z.boolean() })),
});

export const storeCheckSchema = kindSchema("One step of a check of the tables against the blobs. It is not stored.", {
  spec: z.object({ from: z.string().optional().describe("The `next` of the step before.") }).prefault({}),
  status: z
    .object({
      problems: z.array(problem),
      checked: amounts,
      total: amounts.optional().describe("All that there is to check. Only the first step has it."),
      next: z.string().optional(),
    })
    .optional(),
});

export type StoreCheck = z.infer<typeof storeCheckSchema>;
export type StoreCheckStatus = NonNullable<StoreCheck["status"]>;

export const StoreChecks = clusterKind<StoreCheck>("berth.dev/v1", "StoreCheck");
