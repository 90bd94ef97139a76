import { z } from "zod";
import type { ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { DNS_LABEL, DNS_SUBDOMAIN, kindSchema } from "#runtime/api/schema";
import { findingSchema } from "../finding.ts";

export const MAX_TEXT_LENGTH = 1024 * 1024;

export const causeReviewSchema = kindSchema("Asks why something does not run. Nothing is stored.", {
  spec: z.object({
    text: z
      .string()
      .max(MAX_TEXT_LENGTH, `may have ${MAX_TEXT_LENGTH} characters; berth why FILE reads any size`)
      .optional()
      .describe("Whatever was pasted. With it, the other fields must be absent."),
    kind: z.string().max(100).optional().describe("Such as Pod or dc. With none, all that is unhealthy."),
    namespace: z.string().regex(DNS_LABEL, "expected the name of a project").optional().describe("With none, all."),
    name: z.string().regex(DNS_SUBDOMAIN, "expected the name of an object").optional(),
  }),
  status: z
    .object({
      findings: z.array(findingSchema).describe("At least one, the best founded first."),
      unseen: z.array(z.string()).describe("The resources that could not be read, each with the reason."),
    })
    .optional(),
});

export type CauseReview = z.infer<typeof causeReviewSchema>;

export const CauseReviews = served.CauseReviews as ResourceType<CauseReview>;
