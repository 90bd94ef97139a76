import { setImmediate as yieldToOthers } from "node:timers/promises";
import { Namespaces } from "#core/kinds/kubernetes";
import type { KubeObject, WatchEvent } from "#core/kinds/objects";
import { hasReason, StatusError } from "#core/kinds/status";
import type { Topic } from "#core/store/changes";
import { FEED_LENGTH, ObjectTable, readRevisions } from "#core/store/objects";
import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { messageOf } from "#core/support/errors";
import type { Log } from "#core/support/log";
import { pauseUnlessAborted, withTimeout } from "#core/support/wait";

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

/** Tells a controller of every stored object, and then of each change, until the signal aborts. */
export async function observe<T extends KubeObject>(
  { store, log, signal }: { store: Store; log: Log; signal: AbortSignal },
  table: ObjectTable<T>,
  listener: (object: T, gone: boolean) => void,
): Promise<void> {
  async function tellOfAll(): Promise<number> {
    const { latest } = await readRevisions(store.db);
    for (const object of await table.list(store.db)) listener(object, false);
    return latest;
  }

  // After a failure it goes on from here if the feed allows, since a new list would not show what was deleted.
  let revision: number | undefined;
  while (!signal.aborted) {
    try {
      revision ??= await tellOfAll();
      for await (const { type, object } of followChanges(store, table, revision, () => true, signal)) {
        if (type !== "BOOKMARK") listener(object, type === "DELETED");
        revision = Number(object.metadata?.resourceVersion);
      }
    } catch (error) {
      if (hasReason(error, "Expired")) revision = undefined;
      if (!signal.aborted) log.warn(`cannot follow ${table.resource}: ${messageOf(error)}`);
      await pauseUnlessAborted(1000, signal);
    }
  }
}

function atRevision<T extends KubeObject>(object: T, revision: number): T {
  return { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } };
}
