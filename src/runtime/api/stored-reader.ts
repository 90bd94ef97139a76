import {
  type KubeList,
  type KubeObject,
  keyOf,
  type ObjectKey,
  qualifiedName,
  type ResourceType,
  type WatchEvent,
} from "#core/kinds/objects";
import { ObjectTable, readRevisions } from "#core/store/objects";
import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { followChanges, requireSameNamespace } from "#runtime/controller/change-feed";
import { notFound } from "./errors.ts";
import { page, readCursor } from "./paging.ts";
import type { Call, ListQuery, WatchQuery } from "./resource.ts";

/** Adds the fields that are computed on each read instead of being stored. */
export type Present<T> = (db: Db, stored: T) => Promise<T>;

const BATCH = 500;

/** Gets, lists and watches a kind that lives in the store's table of objects. */
export class StoredReader<T extends KubeObject> {
  readonly type: ResourceType<T>;
  readonly table: ObjectTable<T>;
  protected readonly store: Store;
  readonly #present: Present<T> | undefined;

  constructor(type: ResourceType<T>, store: Store, present?: Present<T>) {
    this.type = type;
    this.table = new ObjectTable(qualifiedName(type));
    this.store = store;
    this.#present = present;
  }

  get(call: Call): Promise<T> {
    return this.store.read(async (db) => this.shown(db, await this.require(db, call), call));
  }

  async list(call: Call, query: ListQuery): Promise<KubeList<T>> {
    const { selector, limit = Number.POSITIVE_INFINITY } = query;
    const cursor = readCursor(query);
    const { namespace } = call;
    return this.store.read(async (db) => {
      const found: T[] = [];
      const name = namespace || !this.type.namespaced ? selector.name : undefined;
      for (let after = cursor?.after; found.length <= limit; ) {
        const batch = name
          ? [await this.table.get(db, { namespace, name })].filter((object) => object !== undefined)
          : await this.table.list(db, { namespace, after, limit: BATCH });
        found.push(...batch.filter(selector.matches));
        if (batch.length < BATCH) break;
        after = keyOf(batch.at(-1) as T);
      }
      const resourceVersion = cursor?.resourceVersion ?? String((await readRevisions(db)).latest);
      const { metadata, items } = page(found, resourceVersion, query.limit);
      // One by one: each query of a transaction wakes all that wait for it, which is quadratic.
      const presented: T[] = [];
      for (const stored of items) presented.push(await this.shown(db, stored, call));
      return { metadata, items: presented };
    });
  }

  async *watch(call: Call, { selector, resourceVersion }: WatchQuery): AsyncGenerator<WatchEvent<T>> {
    const inScope = (object: T) =>
      (!call.namespace || object.metadata?.namespace === call.namespace) && selector.matches(object);
    if (resourceVersion === undefined) {
      const { items, metadata } = await this.list(call, { selector });
      for (const object of items) yield { type: "ADDED", object };
      resourceVersion = metadata.resourceVersion;
    } else if (call.namespace) {
      await requireSameNamespace(this.store.db, call.namespace, Number(resourceVersion));
    }
    const changes = followChanges(this.store, this.table, Number(resourceVersion), inScope, call.signal);
    for await (const { type, object } of changes) {
      const isCurrent = type === "ADDED" || type === "MODIFIED";
      yield { type, object: isCurrent ? await this.store.read((db) => this.shown(db, object, call)) : object };
    }
  }

  protected async require(db: Db, key: ObjectKey): Promise<T> {
    const stored = await this.table.get(db, key);
    if (!stored) throw notFound(this.type, key.name);
    return stored;
  }

  protected async shown(db: Db, stored: T, { metadataOnly }: Call): Promise<T> {
    return this.#present && !metadataOnly ? this.#present(db, stored) : stored;
  }
}
