import { z } from "zod";
import { clusterKind } from "#core/kinds/objects";
import { kindSchema } from "#runtime/api/schema";
import type { AuditEvent } from "#runtime/audit/event";

export const MAX_PAGE = 1000;

export const auditReviewSchema = kindSchema("One page of the audit log, newest first. It is not stored.", {
  spec: z
    .object({
      user: z.string().optional().describe("Who made the request, was impersonated in it, or tried to sign in."),
      namespace: z.string().optional(),
      verb: z.string().optional(),
      resource: z.string().optional().describe("A plural, with or without a subresource, such as pods/exec."),
      since: z.iso.datetime({ offset: true }).optional(),
      limit: z.int().min(1).max(MAX_PAGE).default(100),
      continue: z
        .string()
        .regex(/^\d{1,15}-\d{1,15}$/, "expected the `continue` of the page before")
        .optional(),
    })
    .prefault({}),
  status: z
    .object({
      events: z.array(z.looseObject({}) as z.ZodType as z.ZodType<AuditEvent>).describe("Of audit.k8s.io/v1."),
      continue: z.string().optional().describe("Present if there are older events."),
    })
    .optional(),
});

export type AuditReview = z.infer<typeof auditReviewSchema>;

export const AuditReviews = clusterKind<AuditReview>("berth.dev/v1", "AuditReview");
