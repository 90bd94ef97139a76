import { Namespaces } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey, type WatchEvent } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { ListWatch } from "#core/kube/informer";
import { readChanges } from "#core/store/feed";
import { ObjectTable, readRevisions } from "#core/store/objects";
import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { fairPace, giveWay } from "#core/support/fair-queue";
import { SYSTEM_USER } from "#runtime/auth/authority";
import { Change, SharedFeed, type WatchScope } from "./shared-feed.ts";

/** A watch that lags takes several events in a turn, if they are at hand, so that they share a write to its socket. */
const EVENTS_PER_TURN = 8;
const AT_HAND_MS = 0.5;

/**
 * One watch of the store. It keeps only its place in the feed, so one that is not read takes no memory. Other watches
 * get the same objects, so none may alter them.
 */
export class FeedWatch<T extends KubeObject> {
  readonly #store: Store;
  readonly #scope: WatchScope;
  readonly #flow: string;
  readonly #signal: AbortSignal;
  #revision: number;
  #eventsInTurn = 0;
  #feed: SharedFeed | undefined;

  /** `flow` is whose turn its work takes. */
  constructor(store: Store, scope: WatchScope, revision: number, flow: string, signal: AbortSignal) {
    this.#store = store;
    this.#scope = scope;
    this.#revision = revision;
    this.#flow = flow;
    this.#signal = signal;
  }

  /** The next event, or undefined once the signal has aborted. It throws Expired if the watch fell out of the feed. */
  async next(): Promise<WatchEvent<T> | undefined> {
    const askedAt = performance.now();
    this.#feed ??= await SharedFeed.from(this.#store, this.#revision);
    const event = (await this.#catchUp(this.#feed)) as WatchEvent<T> | undefined;
    if (++this.#eventsInTurn < EVENTS_PER_TURN && performance.now() - askedAt < AT_HAND_MS) return event;
    this.#eventsInTurn = 0;
    await giveWay(this.#flow);
    return event;
  }

  async #catchUp(feed: SharedFeed): Promise<WatchEvent<KubeObject> | undefined> {
    const { resource } = this.#scope;
    const pace = fairPace(this.#flow);
    while (!this.#signal.aborted) {
      if (!feed.isAhead(resource, this.#revision)) return this.#wait(feed);
      const next = await feed.changeAfter(resource, this.#revision);
      this.#revision = next instanceof Change ? next.revision : next;
      const event = next instanceof Change && next.eventIn(this.#scope);
      if (event) return event;
      await pace();
    }
    return undefined;
  }

  #wait(feed: SharedFeed): Promise<WatchEvent<KubeObject> | undefined> {
    return new Promise((resolve, reject) => {
      const end = () => {
        stopWaiting();
        this.#signal.removeEventListener("abort", onAbort);
      };
      const onAbort = () => {
        end();
        resolve(undefined);
      };
      const stopWaiting = feed.wait({
        scope: this.#scope,
        revision: this.#revision,
        wake: (revision, event) => {
          end();
          this.#revision = revision;
          resolve(event);
        },
        fail(error) {
          end();
          reject(error);
        },
      });
      this.#signal.addEventListener("abort", onAbort);
    });
  }
}

/** The changes to a table after `revision`, for the server's own use. Their metadata may be altered. */
export async function* followChanges<T extends KubeObject>(
  store: Store,
  { resource }: ObjectTable<T>,
  revision: number,
  signal: AbortSignal,
): AsyncGenerator<WatchEvent<T>> {
  const watch = new FeedWatch<T>(store, { resource }, revision, SYSTEM_USER.name, signal);
  for (let event = await watch.next(); event; event = await watch.next()) {
    yield { ...event, object: { ...event.object, metadata: { ...event.object.metadata } } };
  }
}

/**
 * A watch from before a project's deletion would show its objects to the next project of its name. Call this before
 * the watch starts, which then fails by itself if the deletion has left the feed.
 */
export async function requireSameNamespace(db: Db, name: string, revision: number, flow: string): Promise<void> {
  const writtenAt = await new ObjectTable(Namespaces.plural).revisionOf(db, { name });
  if (writtenAt !== undefined && writtenAt <= revision) return;
  for (let position: number | undefined = revision; position !== undefined; await giveWay(flow)) {
    const rows = await readChanges(db, position, Namespaces.plural);
    const isDeletion = ({ before, after }: Change) =>
      before?.metadata?.name === name && before.metadata.uid !== after?.metadata?.uid;
    if (rows.some((row) => isDeletion(new Change(row)))) {
      throw new StatusError("Expired", `resource version ${revision} is from before ${name} was last deleted`);
    }
    position = rows.at(-1)?.revision;
  }
}

/** A table of the store, as the source of an informer. */
export function tableListWatch<T extends KubeObject>(store: Store, table: ObjectTable<T>): ListWatch<T> {
  return {
    name: table.resource,
    async *pages() {
      // The pages are no snapshot, so the watch starts from before the first.
      const metadata = { resourceVersion: String((await readRevisions(store.db)).latest) };
      for (let after: ObjectKey | undefined; ; await giveWay(SYSTEM_USER.name)) {
        const { objects, hasMore } = await store.read((db) => table.readBatch(db, { after }));
        yield { metadata, items: objects };
        if (!hasMore) return;
        after = keyOf(objects.at(-1) as T);
      }
    },
    watch: (resourceVersion, signal) => followChanges(store, table, Number(resourceVersion), signal),
  };
}
