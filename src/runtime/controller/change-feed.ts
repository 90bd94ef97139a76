import { setImmediate as yieldToOthers } from "node:timers/promises";
import { Namespaces } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey, type WatchEvent } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { ListWatch } from "#core/kube/informer";
import type { Topic } from "#core/store/changes";
import { FEED_LENGTH, ObjectTable, readRevisions } from "#core/store/objects";
import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { withTimeout } from "#core/support/wait";

const BATCH = 200;
/** A quiet watch hears of the current revision long before its own leaves the feed. */
const BOOKMARK_EVERY = FEED_LENGTH / 10;
/** While only other resources change, a watch asks PostgreSQL no more often than this. */
const QUIET_MS = 500;

/** The changes to a table after `revision`, as they look to a watcher who sees only what is `inScope`. */
export async function* followChanges<T extends KubeObject>(
  store: Store,
  table: ObjectTable<T>,
  revision: number,
  inScope: (object: T) => boolean,
  signal: AbortSignal,
): AsyncGenerator<WatchEvent<T>> {
  let reported = revision;
  while (!signal.aborted) {
    const { commits: seen, moment } = store;
    const { changes, latest } = await store.read(async (db) => {
      const { latest, compacted } = await readRevisions(db);
      if (revision < compacted || revision > latest) {
        throw new StatusError("Expired", `resource version ${revision} is not in the feed (${compacted} to ${latest})`);
      }
      return { latest, changes: await table.changesAfter(db, revision, BATCH) };
    });
    for (const { before, after, ...change } of changes) {
      revision = change.revision;
      const wasInScope = before && inScope(before);
      if (after && inScope(after)) yield { type: wasInScope ? "MODIFIED" : "ADDED", object: after };
      else if (wasInScope) yield { type: "DELETED", object: atRevision(before, revision) };
      else continue;
      reported = revision;
    }
    if (changes.length < BATCH) {
      revision = latest;
      if (revision - reported >= BOOKMARK_EVERY) {
        reported = revision;
        yield { type: "BOOKMARK", object: atRevision({} as T, revision) };
      }
      await store.changedSince(seen, signal);
      if (store.isShared) await withTimeout(signal, QUIET_MS, (patience) => changeTo(store, table, moment, patience));
    }
    await yieldToOthers();
  }
}

/** A watch from before a project's deletion would show its objects to the next project of its name. */
export async function requireSameNamespace(db: Db, name: string, revision: number): Promise<void> {
  const changes = await new ObjectTable<KubeObject>(Namespaces.plural).changesAfter(db, revision, 2 * FEED_LENGTH);
  if (
    changes.some(({ before, after }) => before?.metadata?.name === name && before.metadata.uid !== after?.metadata?.uid)
  ) {
    throw new StatusError("Expired", `resource version ${revision} is from before ${name} was last deleted`);
  }
}

async function changeTo(store: Store, { topic }: { topic: Topic }, moment: number, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && store.unchanged([topic], moment)) await store.changedSince(store.commits, signal);
}

/** A table of the store, as the source of an informer. */
export function tableListWatch<T extends KubeObject>(store: Store, table: ObjectTable<T>): ListWatch<T> {
  return {
    name: table.resource,
    async *pages() {
      // The pages are no snapshot, so the watch starts from before the first.
      const metadata = { resourceVersion: String((await readRevisions(store.db)).latest) };
      let after: ObjectKey | undefined;
      do {
        const items = await table.list(store.db, { after, limit: BATCH });
        const last = items[BATCH - 1];
        after = last && keyOf(last);
        yield { metadata, items };
      } while (after);
    },
    watch: (resourceVersion, signal) => followChanges(store, table, Number(resourceVersion), () => true, signal),
  };
}

function atRevision<T extends KubeObject>(object: T, revision: number): T {
  return { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } };
}
