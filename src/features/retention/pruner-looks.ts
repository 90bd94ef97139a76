import { MINUTE, SECOND } from "#core/support/duration";

/** A look serves for this many times as long as it took. */
const USE_PER_WORK = 10;

interface SharedLook {
  outcome: Promise<void>;
  /** Unset while it is under way. */
  done?: { at: number; took: number };
  lastUsedAt: number;
}

/**
 * A pruner sends thousands of requests, which share each look at the cluster for a while. Admission covers the
 * workloads that come in between, and the trash everything else: it is emptied only after a look of its own.
 * Another user, or the same one after a pause, has begun another prune, which must see all that came before it.
 */
export function sharedWithinPrunes(look: () => Promise<void>): (user: string) => Promise<void> {
  const latestByUser = new Map<string, SharedLook>();

  function begin(user: string, began: number): SharedLook {
    const outcome = look().finally(() => {
      shared.lastUsedAt = performance.now();
      shared.done = { at: shared.lastUsedAt, took: shared.lastUsedAt - began };
    });
    const shared: SharedLook = { outcome, lastUsedAt: began };
    latestByUser.set(user, shared);
    return shared;
  }

  return (user) => {
    const now = performance.now();
    for (const [other, shared] of latestByUser) if (isSpent(shared, now)) latestByUser.delete(other);
    const shared = latestByUser.get(user) ?? begin(user, now);
    shared.lastUsedAt = now;
    return shared.outcome;
  };
}

function isSpent({ done, lastUsedAt }: SharedLook, now: number): boolean {
  if (!done) return false;
  return now - done.at >= Math.min(done.took * USE_PER_WORK, MINUTE) || now - lastUsedAt > Math.max(done.took, SECOND);
}
