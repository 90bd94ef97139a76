import { learnNames } from "#core/images/published-names";
import { StatusError } from "#core/kinds/status";
import { Note } from "#core/store/notes";
import { MINUTE, SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { periodically } from "#core/support/periodic";
import { withTimeout } from "#core/support/wait";
import type { Context } from "#runtime/controller/context";

// Only the leader records what the clusters hold: of two writers, the one with the older list could release a hold
// that the other had just taken. So a replica that is about to remove something asks the leader to refresh.

/** How many refreshes have been asked for. */
const asked = new Note<number>("looks asked");
/** The last of those that came before the latest refresh began, and what that one could not list. */
const answered = new Note<{ upTo: number; problem?: string }>("looks answered");

const TIMEOUT_MS = 5 * MINUTE;

/** Resolves after a refresh that began after the call. If the leader changes meanwhile, the next one does it. */
export async function askLeaderToRefresh({ store, signal }: Context): Promise<void> {
  const ticket = await store.write(async (tx) => {
    const next = ((await asked.read(tx.db)) ?? 0) + 1;
    await asked.write(tx, next);
    return next;
  });
  const answer = await withTimeout(signal, TIMEOUT_MS, (timeout) =>
    answered.awaited(store, ({ upTo }) => upTo >= ticket, timeout),
  );
  const problem = answer && answer.upTo >= ticket ? answer.problem : "no leader has refreshed the holds";
  if (problem) throw new StatusError("ServiceUnavailable", problem);
}

export function refreshWhenAsked(context: Context, refresh: () => Promise<void>): Promise<void> {
  const { store, names, signal } = context;
  return periodically(context, "refreshing the holds", SECOND, async () => {
    while (!signal.aborted) {
      const done = (await answered.read(store.db))?.upTo ?? 0;
      const upTo = (await asked.awaited(store, (count) => count > done, signal)) ?? 0;
      if (signal.aborted) return;
      await learnNames(store.db, names);
      const problem = await refresh().then(() => undefined, messageOf);
      // What went wrong because the term ended is no answer.
      if (!signal.aborted) await store.write((tx) => answered.write(tx, { upTo, problem }));
    }
  });
}
