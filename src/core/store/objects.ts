import type { ObjectMeta } from "kubernetes-types/meta/v1.js";
import { parseJson, stringifyJson } from "#core/support/json";
import type { Topic } from "./changes.ts";
import type { Tx } from "./store.ts";
import type { Db } from "./tables.ts";

/** Any API object, as far as the table of objects needs to know it. */
export interface StoredObject {
  metadata?: ObjectMeta;
}

interface Key {
  namespace?: string;
  name: string;
}

/** One entry of the change feed. A creation has no `before`, and a removal no `after`. */
export interface ObjectChange<T> {
  revision: number;
  before?: T;
  after?: T;
}

/** How many changes the feed keeps. A watch that falls further behind must list again. */
export const FEED_LENGTH = 10_000;
const COMPACT_EVERY = 500;

/** The API objects of one resource. Each write takes the store's next revision as its resourceVersion. */
export class ObjectTable<T extends StoredObject> {
  readonly resource: string;
  readonly topic: Topic;

  constructor(resource: string) {
    this.resource = resource;
    this.topic = `objects ${resource}`;
  }

  async get(db: Db, key: Key): Promise<T | undefined> {
    const body = await this.#body(db, key);
    return body === undefined ? undefined : parseJson<T>(body);
  }

  /** Objects whose names start with `prefix`, in order of namespace and name, from behind `after`. */
  async list(
    db: Db,
    { namespace, prefix, after, limit }: { namespace?: string; prefix?: string; after?: Key; limit?: number } = {},
  ): Promise<T[]> {
    let query = db.selectFrom("objects").select("body").where("resource", "=", this.resource);
    if (namespace) query = query.where("namespace", "=", namespace);
    if (prefix) query = query.where((e) => e(e.fn("substr", ["name", e.lit(1), e.lit(prefix.length)]), "=", prefix));
    if (after) {
      query = query.where((e) => e(e.refTuple("namespace", "name"), ">", e.tuple(after.namespace ?? "", after.name)));
    }
    if (limit) query = query.limit(limit);
    const rows = await query.orderBy("namespace").orderBy("name").execute();
    return rows.map(({ body }) => parseJson<T>(body));
  }

  async put({ db }: Tx, object: T): Promise<T> {
    const { namespace = "", name = "" } = object.metadata ?? {};
    const before = await this.#body(db, { namespace, name });
    const revision = await nextRevision(db);
    const stored = { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } };
    const body = stringifyJson(stored);
    await db
      .insertInto("objects")
      .values({ resource: this.resource, namespace, name, revision, body })
      .onConflict((conflict) => conflict.columns(["resource", "namespace", "name"]).doUpdateSet({ revision, body }))
      .execute();
    await db.insertInto("changes").values({ revision, resource: this.resource, before, after: body }).execute();
    return stored;
  }

  remove(tx: Tx, { namespace, name }: Key): Promise<void> {
    return this.removeAll(tx, [name], namespace);
  }

  /** Removes up to some hundred objects in three statements. Each still takes a revision of its own. */
  async removeAll({ db }: Tx, names: string[], namespace = ""): Promise<void> {
    const { resource } = this;
    const removed = await db
      .deleteFrom("objects")
      .where((e) => e.and({ resource, namespace }))
      .where("name", "in", names)
      .returning("body")
      .execute();
    if (removed.length === 0) return;
    const first = (await nextRevision(db, removed.length)) - removed.length + 1;
    const changes = removed.map(({ body }, at) => ({ revision: first + at, resource, before: body }));
    await db.insertInto("changes").values(changes).execute();
  }

  async changesAfter(db: Db, revision: number, limit: number): Promise<ObjectChange<T>[]> {
    const rows = await db
      .selectFrom("changes")
      .select(["revision", "before", "after"])
      .where("resource", "=", this.resource)
      .where("revision", ">", revision)
      .orderBy("revision")
      .limit(limit)
      .execute();
    const parse = (body: string | null) => (body === null ? undefined : parseJson<T>(body));
    return rows.map((row) => ({ revision: row.revision, before: parse(row.before), after: parse(row.after) }));
  }

  async #body(db: Db, { namespace = "", name }: Key): Promise<string | undefined> {
    const query = db.selectFrom("objects").select("body");
    return (await query.where((e) => e.and({ resource: this.resource, namespace, name })).executeTakeFirst())?.body;
  }
}

/** The feed has every change after `compacted`, up to `latest`. */
export function readRevisions(db: Db): Promise<{ latest: number; compacted: number }> {
  return db.selectFrom("revisions").selectAll().executeTakeFirstOrThrow();
}

/** Takes `count` revisions, and gives the last of them. */
async function nextRevision(db: Db, count = 1): Promise<number> {
  const { latest } = await db
    .updateTable("revisions")
    .set((e) => ({ latest: e("latest", "+", count) }))
    .returning("latest")
    .executeTakeFirstOrThrow();
  if (latest % COMPACT_EVERY < count && latest > FEED_LENGTH) {
    const compacted = latest - FEED_LENGTH;
    await db.deleteFrom("changes").where("revision", "<=", compacted).execute();
    await db.updateTable("revisions").set({ compacted }).execute();
  }
  return latest;
}

/** The namespaces in which the store has any object. */
export async function occupiedNamespaces(db: Db): Promise<string[]> {
  const rows = await db.selectFrom("objects").select("namespace").distinct().where("namespace", "!=", "").execute();
  return rows.map(({ namespace }) => namespace);
}
