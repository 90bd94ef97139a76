import { type CopyRecord, digestFor } from "#core/images/copies";
import type { Digest } from "#core/images/digest";
import { timestamp } from "#core/support/duration";
import { endOfGrace } from "./records.ts";
import type { CopyStatus } from "./schema.ts";

/** How well an image is kept, for all its users or for one workload. `kept` are the digests that a pod could pull. */
export function statusOf(
  record: CopyRecord,
  kept: Digest[],
  { graceMs, now, workload }: { graceMs: number; now: number; workload?: string },
): CopyStatus {
  const { users, loss, failure, policyRefusal } = record;
  const workloads = workload ? [workload] : users.map((user) => user.workload);
  const isKept = workloads.every((one) => kept.some((digest) => digest === digestFor(record, one)));
  const end = endOfGrace(record, graceMs);
  const messages = [
    loss && `its registry fails: ${loss.message}`,
    end !== undefined &&
      `its login is refused, so the copy ${end > now ? "serves only until" : "was withdrawn at"} ${timestamp(end)}`,
    failure &&
      failure.message !== loss?.message &&
      `${isKept ? "not all of it was" : "it cannot be"} copied: ${failure.message}`,
    policyRefusal && `the cluster refuses a pod that names the copy: ${policyRefusal}`,
  ];
  const whenKept = loss ? "OnlyCopy" : "Kept";
  const whenNot = loss || failure ? "NotKept" : "Copying";
  return {
    state: workloads.length === 0 ? "Unused" : isKept ? whenKept : whenNot,
    message: messages.filter(Boolean).join("; ") || undefined,
    digests: kept,
    usedBy: users.map(({ kind, name }) => ({ kind, name })),
  };
}
