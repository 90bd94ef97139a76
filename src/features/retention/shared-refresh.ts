import { MINUTE, SECOND } from "#core/support/duration";

/** A refresh is reused for this many times as long as it took. */
const USE_PER_WORK = 10;

interface SharedRefresh {
  outcome: Promise<void>;
  /** Unset while it is under way. */
  done?: { at: number; took: number };
  lastUsedAt: number;
}

/**
 * Lets the thousands of requests of one prune share each refresh of the holds for a while. Admission covers the
 * workloads that come in between, and the trash everything else: it is emptied only after a refresh of its own. Another
 * user, or the same one after a pause, has begun another prune, which gets a new refresh.
 */
export function sharedWithinPrunes(refresh: () => Promise<void>): (user: string) => Promise<void> {
  const latestByUser = new Map<string, SharedRefresh>();

  function begin(user: string, began: number): SharedRefresh {
    const outcome = refresh().finally(() => {
      shared.lastUsedAt = performance.now();
      shared.done = { at: shared.lastUsedAt, took: shared.lastUsedAt - began };
    });
    const shared: SharedRefresh = { outcome, lastUsedAt: began };
    latestByUser.set(user, shared);
    return shared;
  }

  return (user) => {
    const now = performance.now();
    for (const [other, shared] of latestByUser) if (isStale(shared, now)) latestByUser.delete(other);
    const shared = latestByUser.get(user) ?? begin(user, now);
    shared.lastUsedAt = now;
    return shared.outcome;
  };
}

function isStale({ done, lastUsedAt }: SharedRefresh, now: number): boolean {
  if (!done) return false;
  return now - done.at >= Math.min(done.took * USE_PER_WORK, MINUTE) || now - lastUsedAt > Math.max(done.took, SECOND);
}
