import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import type { Digest } from "./digest.ts";
import type { Repository } from "./repositories.ts";

/** Who changes a tag, and by what means, such as "push" or "imagestreamtags". */
export interface Actor {
  user: string;
  via: string;
}

/** What a tag points at. An image of another registry has a `source`; one that is only referred to has no digest. */
export interface TagTarget {
  digest: Digest | null;
  source: string | null;
}

/** One image that a tag has pointed at. */
export interface HistoryItem extends TagTarget {
  id: number;
  tag: string;
  generation: number;
  createdAt: number;
}

function history(db: Db, { id }: Repository) {
  return db
    .selectFrom("tag_history")
    .select(["id", "tag", "digest", "source", "generation", "created_at as createdAt"])
    .where("repository_id", "=", id);
}

/** The history of all tags or of one, in order of tag, newest first. */
export function readHistory(db: Db, repository: Repository, tag?: string): Promise<HistoryItem[]> {
  const all = history(db, repository).orderBy("tag").orderBy("id", "desc");
  return (tag === undefined ? all : all.where("tag", "=", tag)).execute();
}

/** The history items of any tag that point at this image, newest first. */
export function itemsWith(db: Db, repository: Repository, digest: Digest): Promise<HistoryItem[]> {
  return history(db, repository).where("digest", "=", digest).orderBy("id", "desc").execute();
}

export function currentItem(db: Db, repository: Repository, tag: string): Promise<HistoryItem | undefined> {
  return history(db, repository).where("tag", "=", tag).orderBy("id", "desc").limit(1).executeTakeFirst();
}

/** A page of the names of the tags that can be pulled, in order. */
export async function listTags(db: Db, { id }: Repository, after: string, limit: number): Promise<string[]> {
  const query = db.selectFrom("tags").select("name").where("repository_id", "=", id).where("digest", "is not", null);
  return (await query.where("name", ">", after).orderBy("name").limit(limit).execute()).map(({ name }) => name);
}

/** Points a tag at an image, and says whether that moved it. A new name for the same image adds no history. */
export async function setTag(
  { db, now }: Tx,
  repository: Repository,
  tag: string,
  { digest, source, generation }: TagTarget & { generation: number },
  actor: Actor,
): Promise<boolean> {
  const current = await currentItem(db, repository, tag);
  const repository_id = repository.id;
  if (current?.digest === digest) {
    await db.updateTable("tag_history").set({ source, generation }).where("id", "=", current.id).execute();
    if (current.source === source) return false;
  } else {
    await db
      .insertInto("tag_history")
      .values({ repository_id, tag, digest, source, generation, created_at: now })
      .execute();
    await db
      .insertInto("tags")
      .values({ repository_id, name: tag, digest })
      .onConflict((conflict) => conflict.columns(["repository_id", "name"]).doUpdateSet({ digest }))
      .execute();
  }
  const event = { repository_id, tag, digest, source, actor: actor.user, via: actor.via, at: now };
  await db
    .insertInto("tag_events")
    .values({ ...event, action: "set" })
    .execute();
  return true;
}

/**
 * Removes a tag with its history, and says whether it existed. Its images stay until a prune. `wasLocal` says that pods
 * pulled it from here, which they are to go on doing if it is held or restored.
 */
export async function deleteTag(
  { db, now }: Tx,
  repository: Repository,
  tag: string,
  actor: Actor,
  wasLocal = false,
): Promise<boolean> {
  const current = await currentItem(db, repository, tag);
  const source = wasLocal && current?.digest ? null : current?.source;
  const repository_id = repository.id;
  const removed = await db
    .deleteFrom("tags")
    .where((e) => e.and({ repository_id, name: tag }))
    .returning("digest")
    .executeTakeFirst();
  if (!removed) return false;
  await db
    .deleteFrom("tag_history")
    .where((e) => e.and({ repository_id, tag }))
    .execute();
  const event = { repository_id, tag, digest: removed.digest, source, actor: actor.user, via: actor.via, at: now };
  await db
    .insertInto("tag_events")
    .values({ ...event, action: "deleted" })
    .execute();
  return true;
}

/** A subquery for the id of each tag's latest event. */
export function latestEventIds(db: Db, { id }: Repository) {
  const events = db.selectFrom("tag_events").where("repository_id", "=", id);
  return events.select((e) => e.fn.max("id").as("id")).groupBy("tag");
}

/** The digest that a tag points at, or pointed at when it was deleted. */
export async function lastDigestOf(
  db: Db,
  { id }: Repository,
  tag: string,
): Promise<{ digest: Digest; source: string | null; deleted: boolean } | undefined> {
  const event = await db
    .selectFrom("tag_events")
    .select(["digest", "source", "action"])
    .where((e) => e.and({ repository_id: id, tag }))
    .orderBy("id", "desc")
    .limit(1)
    .executeTakeFirst();
  return event?.digest
    ? { digest: event.digest, source: event.source, deleted: event.action === "deleted" }
    : undefined;
}
