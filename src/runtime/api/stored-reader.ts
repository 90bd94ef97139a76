import { LRUCache } from "lru-cache";
import {
  formatKey,
  type KubeList,
  type KubeObject,
  keyOf,
  type ObjectKey,
  qualifiedName,
  type ResourceType,
  type WatchEvent,
} from "#core/kinds/objects";
import { type ObjectBatch, ObjectTable, readRevisions } from "#core/store/objects";
import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { SECOND } from "#core/support/duration";
import { fairPace } from "#core/support/fair-queue";
import { iterableOf } from "#core/support/streams";
import { flowOf } from "#runtime/auth/flows";
import { FeedWatch, requireSameNamespace } from "#runtime/controller/change-feed";
import { notFound } from "./errors.ts";
import { readCursor, unfinishedPage } from "./paging.ts";
import type { Call, ListQuery, WatchQuery } from "./resource.ts";
import { EVERYTHING } from "./selectors.ts";

/** Adds the fields that are computed on each read instead of being stored. Only a write gives it a transaction. */
export type Present<T> = (db: Db, stored: T) => Promise<T>;

/** A partial page ends after this time, since what `present` adds to a small object may be large. */
const PARTIAL_PAGE_MS = 100;
/** The watches of one change get to it at nearly the same time, so few need be kept. */
const PRESENTED = { max: 32, ttl: 5 * SECOND, ttlAutopurge: true };

/** Gets, lists and watches a kind that lives in the store's table of objects. */
export class StoredReader<T extends KubeObject> {
  readonly type: ResourceType<T>;
  readonly table: ObjectTable<T>;
  protected readonly store: Store;
  readonly #present: Present<T> | undefined;
  /** By the object of a change, which all watches share. */
  readonly #presented = new LRUCache<T, Promise<T>>(PRESENTED);

  constructor(type: ResourceType<T>, store: Store, present?: Present<T>) {
    this.type = type;
    this.table = new ObjectTable(qualifiedName(type));
    this.store = store;
    this.#present = present;
  }

  async get(call: Call): Promise<T> {
    return this.shown(this.store.db, await this.require(this.store.db, call), call);
  }

  /** A long list is no snapshot, since a transaction would keep all others from SQLite. It has its start's version. */
  async list(call: Call, query: ListQuery): Promise<KubeList<T>> {
    const { selector, limit, partial } = query;
    const pace = fairPace(flowOf(call.user));
    const endsAt = partial ? performance.now() + PARTIAL_PAGE_MS : Number.POSITIVE_INFINITY;
    const items: T[] = [];
    let { after, resourceVersion = "" } = readCursor(query) ?? {};
    for (;;) {
      const { objects, hasMore } = await this.store.read(async (db) => {
        resourceVersion ||= String((await readRevisions(db)).latest);
        return this.#readBatch(db, call.namespace, selector.name, after);
      });
      for (const stored of objects.filter(selector.matches)) {
        const isFull = items.length === limit || (items.length > 0 && performance.now() > endsAt);
        if (isFull) return unfinishedPage(items, resourceVersion);
        await pace();
        items.push(await this.shown(this.store.db, stored, call));
      }
      if (!hasMore) return { metadata: { resourceVersion }, items };
      if (partial && items.length > 0) return unfinishedPage(items, resourceVersion);
      after = keyOf(objects.at(-1) as T);
      await pace();
    }
  }

  watch(call: Call, { selector, resourceVersion }: WatchQuery): AsyncIterable<WatchEvent<T>> {
    const { namespace, signal } = call;
    const flow = flowOf(call.user);
    /** The objects that changed while they were listed, with the revision in which each was shown. */
    const listedAt = new Map<string, number>();
    let page: KubeList<T> | undefined;
    let changes: FeedWatch<T> | undefined;

    const nextListed = async (): Promise<T | undefined> => {
      if (!page || (page.items.length === 0 && page.metadata.continue)) {
        page = await this.list(call, { selector, continue: page?.metadata.continue, partial: true });
      }
      const object = page.items.shift();
      if (object && revisionOf(object) > revisionOf(page)) listedAt.set(formatKey(keyOf(object)), revisionOf(object));
      return object;
    };

    const start = async (): Promise<FeedWatch<T>> => {
      const revision = page ? revisionOf(page) : Number(resourceVersion);
      if (namespace && !page) await requireSameNamespace(this.store.db, namespace, revision, flow);
      const matches = selector === EVERYTHING ? undefined : selector.matches;
      return new FeedWatch(this.store, { resource: this.table.resource, namespace, matches }, revision, flow, signal);
    };

    const isStale = ({ object }: WatchEvent<T>) =>
      listedAt.size > 0 && revisionOf(object) <= (listedAt.get(formatKey(keyOf(object))) ?? 0);

    return iterableOf<WatchEvent<T>>(async () => {
      const listed = resourceVersion === undefined && !changes && !signal.aborted && (await nextListed());
      if (listed) return { type: "ADDED", object: listed };
      if (signal.aborted) return undefined;
      changes ??= await start();
      let event = await changes.next();
      while (event && isStale(event)) event = await changes.next();
      if (event?.type !== "ADDED" && event?.type !== "MODIFIED") return event;
      return { type: event.type, object: await this.#shownOnce(event.object, call) };
    });
  }

  protected async require(db: Db, key: ObjectKey): Promise<T> {
    const stored = await this.table.get(db, key);
    if (!stored) throw notFound(this.type, key.name);
    return stored;
  }

  protected async shown(db: Db, stored: T, { metadataOnly }: Call): Promise<T> {
    return this.#present && !metadataOnly ? this.#present(db, stored) : stored;
  }

  #shownOnce(stored: T, { metadataOnly }: Call): T | Promise<T> {
    if (!this.#present || metadataOnly) return stored;
    const known = this.#presented.get(stored);
    if (known) return known;
    const presented = this.#present(this.store.db, stored);
    this.#presented.set(stored, presented);
    presented.catch(() => this.#presented.delete(stored));
    return presented;
  }

  async #readBatch(db: Db, namespace?: string, name?: string, after?: ObjectKey): Promise<ObjectBatch<T>> {
    if (!name || (this.type.namespaced && !namespace)) return this.table.readBatch(db, { namespace, after });
    const named = await this.table.get(db, { namespace, name });
    return { objects: named ? [named] : [], hasMore: false };
  }
}

function revisionOf({ metadata }: { metadata?: { resourceVersion?: string } }): number {
  return Number(metadata?.resourceVersion);
}
