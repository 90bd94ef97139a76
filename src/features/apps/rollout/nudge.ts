import { MINUTE, SECOND, timestamp } from "#core/support/duration";
import type { RevisionDraft } from "./draft.ts";
import { faultOfRefusal, refusalOf } from "./faults.ts";
import { ANNOTATIONS } from "./names.ts";
import type { Revision } from "./revision.ts";
import type { RolloutSituation } from "./situation.ts";

// Kubernetes waits twice as long after each refused pod, up to 17 minutes, but tries at once after any write.

const NUDGE_EVERY_MS = 5 * SECOND;

export function nudgeIfRefused({ revision, annotations, journal, situation: { now } }: RevisionDraft): void {
  const triedAt = Math.max(Date.parse(annotations[ANNOTATIONS.nudgedAt] ?? "") || 0, journal.scaledAt ?? 0);
  if (refusalOf(revision) && now - triedAt >= NUDGE_EVERY_MS) annotations[ANNOTATIONS.nudgedAt] = timestamp(now);
}

/** The revisions to nudge between rollouts: those refused pods by an outage that has just ended, not by a quota. */
export function refusedInOutage({ revisions, now, inContactSince }: RolloutSituation): Revision[] {
  if (now - inContactSince >= MINUTE) return [];
  return revisions.filter((revision) => {
    const refusal = refusalOf(revision);
    return refusal !== undefined && faultOfRefusal(refusal).of === "infrastructure";
  });
}
