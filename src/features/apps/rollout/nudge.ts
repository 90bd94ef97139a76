import { SECOND, timestamp } from "#core/support/duration";
import type { RevisionDraft } from "./draft.ts";
import { refusalOf } from "./faults.ts";
import { ANNOTATIONS } from "./names.ts";

// Kubernetes waits twice as long after each refused pod, up to 17 minutes, but tries at once after any write.

const NUDGE_EVERY_MS = 5 * SECOND;

export function nudgeIfRefused({ revision, annotations, journal, situation: { now } }: RevisionDraft): void {
  const triedAt = Math.max(Date.parse(annotations[ANNOTATIONS.nudgedAt] ?? "") || 0, journal.scaledAt ?? 0);
  if (refusalOf(revision) && now - triedAt >= NUDGE_EVERY_MS) annotations[ANNOTATIONS.nudgedAt] = timestamp(now);
}
