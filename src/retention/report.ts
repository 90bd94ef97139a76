import { describeHold, type Redact } from "../api/hold-visibility.ts";
import { type Digest, shortDigest } from "../images/digest.ts";
import type { Hold } from "../images/holds.ts";
import type { Outcome } from "../images/prune.ts";
import type { KeepReason } from "../images/prune-plan.ts";
import { formatRepository } from "../images/registry-names.ts";
import { append } from "../support/collections.ts";
import type { PruneReport } from "./schemas.ts";

export interface Wording {
  /** Why an image is kept for its age, and why one is removed. */
  young: string;
  removed: string;
  redact: Redact;
}

export function holdsIn(outcomes: Outcome[]): Hold[] {
  const reasons = outcomes.flatMap(({ keep }) => [...keep.values()].flat());
  return reasons.flatMap((reason) => (reason.because === "held" ? [reason.hold] : []));
}

/** One entry for each digest. It counts as pruned only if none of these repositories kept it. */
export function reportOf(
  outcomes: Outcome[],
  bytes: Map<Digest, number>,
  wording: Wording,
): Omit<PruneReport, "dryRun"> {
  const removedFrom = new Map<Digest, string[]>();
  const keptIn = new Map<Digest, string[]>();
  const reasons = new Map<Digest, string[]>();
  for (const { repository, remove, keep } of outcomes) {
    const name = formatRepository(repository);
    for (const digest of remove) append(removedFrom, digest, name);
    for (const [digest, why] of keep) {
      append(keptIn, digest, name);
      for (const reason of why) append(reasons, digest, describe(reason, name, wording));
    }
  }
  return {
    pruned: [...removedFrom]
      .filter(([digest]) => !keptIn.has(digest))
      .map(([digest, repositories]) => ({
        digest,
        bytes: bytes.get(digest) ?? 0,
        repositories,
        reasons: [wording.removed],
      })),
    kept: [...keptIn].map(([digest, repositories]) => ({
      digest,
      reasons: [...new Set(reasons.get(digest))],
      repositories,
      prunedFrom: removedFrom.get(digest),
    })),
  };
}

function describe(reason: KeepReason, repository: string, { young, redact }: Wording): string {
  switch (reason.because) {
    case "held":
      return describeHold(redact(reason.hold));
    case "tagged":
      return `tagged as ${repository}:${reason.tag}`;
    case "revision":
      return `revision ${reason.revision} of ${repository}:${reason.tag}`;
    case "young":
      return young;
    case "live":
      return "not in the trash";
    case "child":
      return `part of the index ${shortDigest(reason.of)}`;
    case "referrer":
      return `refers to ${shortDigest(reason.of)}`;
  }
}
