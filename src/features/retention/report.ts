import { type Digest, shortDigest } from "#core/images/digest";
import type { Hold } from "#core/images/holds";
import type { RepositoryPlan } from "#core/images/prune";
import type { KeepReason } from "#core/images/prune-plan";
import { formatRepository } from "#core/images/registry-names";
import { batches, type Pace } from "#core/support/pace";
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
  const kept = new Map<Digest, Entry>();
  const removed = new Map<Digest, Entry>();
  for (const { plan, wording } of outcomes) {
    const name = formatRepository(plan.repository);
    for await (const some of batches(plan.keep, pace)) {
      for (const [digest, why] of some) {
        const reasons = why.map((reason) => describe(reason, name, wording, redact));
        note(kept, digest, name, reasons);
      }
    }
    for await (const some of batches(plan.remove, pace))
      for (const { digest } of some) note(removed, digest, name, [wording.removed]);
  }

  const report: Pick<PruneReport, "pruned" | "kept"> = { pruned: [], kept: [] };
  for await (const some of batches(kept, pace)) {
    for (const [digest, entry] of some) {
      const elsewhere = removed.get(digest);
      report.kept.push({ digest, ...distinct(entry), prunedFrom: elsewhere && distinct(elsewhere).repositories });
      removed.delete(digest);
    }
  }
  for await (const some of batches(removed, pace))
    for (const [digest, entry] of some)
      report.pruned.push({ digest, bytes: bytes.get(digest) ?? 0, ...distinct(entry) });
  return report;
}

interface Entry {
  reasons: string[];
  repositories: string[];
}

function note(entries: Map<Digest, Entry>, digest: Digest, repository: string, reasons: string[]): void {
  const entry = entries.get(digest);
  if (!entry) return void entries.set(digest, { reasons, repositories: [repository] });
  entry.repositories.push(repository);
  for (const reason of reasons) entry.reasons.push(reason);
}

function distinct({ reasons, repositories }: Entry): Entry {
  const unique = (texts: string[]) => (texts.length > 1 ? [...new Set(texts)] : texts);
  return { reasons: unique(reasons), repositories: unique(repositories) };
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
