import { z } from "zod";
import type { ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { kindSchema } from "#runtime/api/schema";
import { referenceNamespace } from "./schemas.ts";

const historyReport = z.object({
  repository: z.string(),
  events: z
    .array(
      z.object({
        time: z.string(),
        action: z
          .string()
          .describe("Of a tag: set, deleted. Of an image: deferred, pruned, deleted, restored, expired, purged."),
        tag: z.string().optional(),
        digest: z.string().optional(),
        source: z.string().optional().describe("The image's name in another registry."),
        user: z.string(),
        via: z.string().describe("How it came about, such as push, api, registry, pruner or schedule."),
      }),
    )
    .describe("Oldest first."),
  truncated: z.boolean().describe("Whether there are older events."),
});

export const historyReviewSchema = kindSchema("Asks who moved or removed a stream's tags and images, and when.", {
  spec: z.object({
    namespace: referenceNamespace,
    reference: z.string().describe("A project/stream, with or without a tag or digest."),
    limit: z.int().min(1).max(100_000).default(1000),
  }),
  status: historyReport.optional(),
});

export type HistoryReview = z.infer<typeof historyReviewSchema>;
export type HistoryReport = z.infer<typeof historyReport>;

export const HistoryReviews = served.HistoryReviews as ResourceType<HistoryReview>;
