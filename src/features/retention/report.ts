import { type Digest, shortDigest } from "#core/images/digest";
import type { Hold } from "#core/images/holds";
import type { RepositoryPlan } from "#core/images/prune";
import type { KeepReason } from "#core/images/prune-plan";
import { formatRepository } from "#core/images/registry-names";
import type { Pace } from "#core/support/pace";
import { describeHold, type Redact } from "#runtime/auth/hold-visibility";
import type { PruneReport } from "./schemas.ts";

/** Why an image is kept for its age, and why one is removed. */
export interface PruneWording {
  young: string;
  removed: string;
}

/** One repository's plan, with the words in which to report it. */
export interface RepositoryOutcome {
  plan: RepositoryPlan;
  wording: PruneWording;
}

export function* holdsIn(outcomes: RepositoryOutcome[]): Generator<Hold> {
  for (const { plan } of outcomes)
    for (const reasons of plan.keep.values())
      for (const reason of reasons) if (reason.because === "held") yield reason.hold;
}

/** One entry for each digest. It counts as pruned only if none of these repositories kept it. */
export async function reportOf(
  outcomes: RepositoryOutcome[],
  bytes: Map<Digest, number>,
  redact: Redact,
  pace: Pace,
): Promise<Pick<PruneReport, "pruned" | "kept">> {
  const kept = new Map<Digest, PruneReport["kept"][number]>();
  for (const { plan, wording } of outcomes) {
    const name = formatRepository(plan.repository);
    for (const [digest, why] of plan.keep) {
      const { reasons = [], repositories = [] } = kept.get(digest) ?? {};
      const described = why.map((reason) => describe(reason, name, wording, redact));
      kept.set(digest, { digest, reasons: union(reasons, described), repositories: union(repositories, [name]) });
    }
    await pace();
  }
  const pruned = new Map<Digest, PruneReport["pruned"][number]>();
  for (const { plan, wording } of outcomes) {
    const [here, why] = [[formatRepository(plan.repository)], [wording.removed]];
    for (const { digest } of plan.remove) {
      const [keptElsewhere, earlier] = [kept.get(digest), pruned.get(digest)];
      if (keptElsewhere) keptElsewhere.prunedFrom = union(keptElsewhere.prunedFrom ?? [], here);
      else if (!earlier)
        pruned.set(digest, { digest, bytes: bytes.get(digest) ?? 0, repositories: here, reasons: why });
      else
        Object.assign(earlier, {
          repositories: union(earlier.repositories, here),
          reasons: union(earlier.reasons, why),
        });
    }
    await pace();
  }
  return { pruned: [...pruned.values()], kept: [...kept.values()] };
}

function union(some: string[], more: string[]): string[] {
  return some.length === 0 && more.length === 1 ? more : [...new Set([...some, ...more])];
}

function describe(reason: KeepReason, repository: string, { young }: PruneWording, redact: Redact): string {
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
    case "changed":
      return "pushed, tagged or restored during the prune";
    case "exempt":
      return reason.why;
    case "child":
      return `part of the index ${shortDigest(reason.of)}`;
    case "referrer":
      return `refers to ${shortDigest(reason.of)}`;
  }
}
