import { z } from "zod";
import type { ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { kindSchema } from "#runtime/api/schema";
import { IMAGE_FAULTS } from "#services/pull-check/image-fault";
import { digestText, objectName } from "../holds/schemas.ts";
import { pending } from "../schemas.ts";

const finding = z.object({
  image: z.string().describe("As the workloads spell it."),
  cause: z.enum(IMAGE_FAULTS),
  summary: z.string(),
  usedBy: z.array(objectName.extend({ cluster: z.string().optional().describe("Set for a further cluster.") })),
  lost: z
    .object({
      repository: z.string(),
      tag: z.string().optional().describe("Set if the tag is lost too."),
      digest: digestText.optional().describe("Absent if no record says what the tag was."),
      blobs: z.array(digestText).optional().describe("Set if the manifests are there, and only these are lost."),
    })
    .optional()
    .describe("What would have to be pushed to Berth's own registry to mend it."),
});

const progress = z.object({ done: z.int(), total: z.int() });

const checkReport = z.object({
  pending,
  progress: progress.optional().describe("Beside pending: how many of the images are checked so far."),
  ok: z.boolean(),
  checked: z.int().describe("How many images were checked."),
  problems: z.array(finding).describe("What a new node could not start."),
  warnings: z.array(finding).describe("What still starts but needs attention, and what only a rollback would miss."),
  copies: z
    .array(
      z.object({
        image: z.string(),
        namespace: z.string().optional(),
        kept: z.boolean(),
        message: z.string().optional(),
      }),
    )
    .optional()
    .describe("For each image of another registry: whether Berth keeps a copy, and what is wrong if anything is."),
  unseen: z.array(z.string()).optional().describe("What could not be looked at. If a read failed, ok is false."),
});

export const imageCheckSchema = kindSchema("Asks whether a new node could pull all that the cluster needs.", {
  spec: z
    .object({
      namespace: z.string().optional().describe("Only the workloads of this namespace."),
      progress: z.boolean().optional().describe("Answer within a second, if need be with status.progress."),
      resume: z.string().optional().describe("The status.pending of an earlier reply: go on waiting for that check."),
    })
    .prefault({}),
  status: checkReport.optional(),
});

export type CheckFinding = z.infer<typeof finding>;
export type CheckProgress = z.infer<typeof progress>;
export type CheckReport = z.infer<typeof checkReport>;
export type ImageCheck = z.infer<typeof imageCheckSchema>;

export const ImageChecks = served.ImageChecks as ResourceType<ImageCheck>;
