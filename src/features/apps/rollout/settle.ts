import { SECOND } from "#core/support/duration";
import { backoff } from "#core/support/wait";
import { rollingBounds } from "../config/spec.ts";
import { isLeftAlone, isOver, lastGoodOf, type Revision, withReplicas } from "./revision.ts";
import type { RolloutAction, RolloutSituation } from "./situation.ts";
import { haveStopped, shrink } from "./strategies.ts";

// What happens between rollouts: scaling, the return from a failure, retries, and forgetting old revisions.

const FIRST_RETRY_MS = 10 * SECOND;
const LONGEST_RETRY_MS = 120 * SECOND;

/** When a failed rollout will be tried again. It is not if there is a good revision, or if it was told to stop. */
export function retryTimeOf(latest: Revision, revisions: readonly Revision[]): number | undefined {
  const { failure, retries } = latest.journal;
  if (latest.phase !== "Failed" || latest.cancelled || failure?.aborted || isLeftAlone(latest)) return undefined;
  if (lastGoodOf(revisions)) return undefined;
  return (failure?.at ?? 0) + backoff(retries, FIRST_RETRY_MS, LONGEST_RETRY_MS);
}

/** Gives all the pods to the last good revision. */
export function settle(situation: RolloutSituation): RolloutAction[] {
  return [...sizesAtRest(situation)]
    .filter(([{ replicas }, size]) => replicas !== size)
    .map(([{ rc }, size]) => ({ do: "updateRevision", rc: withReplicas(rc, size) }));
}

function sizesAtRest(situation: RolloutSituation): Map<Revision, number> {
  const { config, revisions } = situation;
  const wanted = config.spec.test ? 0 : (config.spec.replicas ?? 0);
  const latest = revisions.at(-1);
  const good = lastGoodOf(revisions);
  if (!good) {
    // With no good revision, keep the pods: they are all that the application has, and may yet become ready.
    const willRetry = latest && retryTimeOf(latest, revisions) !== undefined;
    return shrink(revisions, willRetry ? wanted : 0);
  }

  // Returning to the good revision obeys the same strategy as the rollout did.
  const others = revisions.filter((revision) => revision !== good);
  const { strategy } = latest?.spec ?? {};
  if (strategy?.type === "Recreate") {
    const mayRun = good.replicas > 0 || haveStopped(others, situation);
    return shrink(others, 0).set(good, mayRun ? wanted : 0);
  }
  const needed = good === latest ? 0 : wanted - rollingBounds(strategy, wanted).unavailable - good.available;
  const sizes = shrink(others, Math.max(0, needed));
  for (const [revision, size] of sizes) sizes.set(revision, Math.min(size, revision.available));
  return sizes.set(good, wanted);
}

/** Deletes the oldest revisions beyond the history limit. The latest and the last good one always stay. */
export function trimHistory({ config, revisions }: RolloutSituation): RolloutAction[] {
  const { revisionHistoryLimit: limit = Number.POSITIVE_INFINITY } = config.spec;
  const good = lastGoodOf(revisions);
  const old = revisions.slice(0, -1).filter((revision) => revision !== good);
  return old
    .slice(0, Math.max(0, old.length - limit))
    .filter((revision) => isOver(revision) && revision.replicas === 0 && revision.present === 0)
    .map(({ rc }) => ({ do: "deleteRevision", rc }));
}
