import { randomUUID } from "node:crypto";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { timestamp } from "#core/support/duration";
import type { Digest } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import { findImage, linkImage } from "./images.ts";
import { withChildren } from "./lookup.ts";
import type { Repository } from "./repositories.ts";
import { signaturesOf } from "./signatures.ts";
import { ensureStream, moveTag, type StoredStream, streamKey, streamTable, touchStream } from "./streams.ts";
import { type Actor, currentItem, latestEventIds, type TagTarget } from "./tags.ts";

/** What a restore brought back, and the tags that it could not because their images have left the trash. */
export interface RestoredImages {
  stream?: boolean;
  images: Digest[];
  tags: string[];
  lostTags: string[];
}

/** What a tag pointed at when it was deleted. */
export interface DeletedTag extends TagTarget {
  tag: string;
  at: number;
}

/** Takes an image out of the trash with all that it reaches. Tags come back only if they were deleted with it. */
export async function restoreImage(
  tx: Tx,
  repository: Repository,
  digest: Digest,
  actor: Actor,
): Promise<RestoredImages> {
  const link = await tx.db
    .selectFrom("repository_images")
    .select(["state", "trashed_at"])
    .where((e) => e.and({ repository_id: repository.id, digest }))
    .executeTakeFirst();
  const deleted = link?.state === "deleted" ? await deletedTags(tx.db, repository, digest) : [];
  const images = await restoreFromTrash(tx, repository, digest, actor);
  const withIt = deleted.filter(({ at }) => at === link?.trashed_at);
  return { ...(await restoreTags(tx, repository, withIt, actor)), images };
}

/** Points deleted tags at what they last pointed at. */
export async function restoreTags(
  tx: Tx,
  repository: Repository,
  tags: DeletedTag[],
  actor: Actor,
): Promise<RestoredImages> {
  const restored: RestoredImages = { images: [], tags: [], lostTags: [] };
  for (const { tag, digest, source } of tags) {
    if (digest && !(await findImage(tx.db, repository, digest))) {
      restored.lostTags.push(tag);
      continue;
    }
    await moveTag(tx, repository, await ensureStream(tx, repository), { tag, target: { digest, source }, actor });
    if (digest) restored.images.push(...(await restoreFromTrash(tx, repository, digest, actor)));
    restored.tags.push(tag);
  }
  if (restored.tags.length > 0) await touchStream(tx, repository);
  return restored;
}

/** Keeps what `restoreStream` needs of a stream that is about to lose its tags and be deleted. */
export async function rememberStream({ db }: Tx, { id }: Repository, stream: StoredStream): Promise<void> {
  const tags = await db.selectFrom("tags").select("name").where("repository_id", "=", id).execute();
  const row = { body: JSON.stringify(stream), tags: JSON.stringify(tags.map(({ name }) => name)) };
  await db
    .insertInto("deleted_streams")
    .values({ repository_id: id, ...row })
    .onConflict((conflict) => conflict.column("repository_id").doUpdateSet(row))
    .execute();
}

/** Undoes the last deletion of a stream, if there was one. A stream or a tag that was made anew stays as it is. */
export async function restoreStream(tx: Tx, repository: Repository, actor: Actor): Promise<RestoredImages | undefined> {
  const remembered = tx.db.deleteFrom("deleted_streams").where("repository_id", "=", repository.id);
  const row = await remembered.returningAll().executeTakeFirst();
  if (!row) return undefined;
  const names = new Set<string>(JSON.parse(row.tags));
  const tags = (await deletedTags(tx.db, repository)).filter(({ tag }) => names.has(tag));
  const isMissing = !(await streamTable.get(tx.db, streamKey(repository)));
  if (isMissing) await streamTable.put(tx, recreated(JSON.parse(row.body), tx.now));
  return { ...(await restoreTags(tx, repository, tags, actor)), stream: isMissing };
}

/** The tags that are deleted now: all, or those that last pointed at one image. */
export function deletedTags(db: Db, repository: Repository, digest?: Digest): Promise<DeletedTag[]> {
  const events = db.selectFrom("tag_events").where("repository_id", "=", repository.id);
  const latest = latestEventIds(db, repository);
  const deleted = events.select(["tag", "digest", "source", "at"]).where("action", "=", "deleted");
  return (digest ? deleted.where("digest", "=", digest) : deleted).where("id", "in", latest).orderBy("tag").execute();
}

/** Restores an image and its signatures, and returns those that were in the trash. */
async function restoreFromTrash(tx: Tx, repository: Repository, digest: Digest, actor: Actor): Promise<Digest[]> {
  const { db } = tx;
  const state = (await findImage(db, repository, digest))?.state;
  if (!state || state === "live") return [];
  await linkImage(tx, repository, repository, digest);
  await recordImageEvents(tx, repository, [digest], "restored", actor);

  const digests = [digest];
  const stream = await streamTable.get(db, streamKey(repository));
  for (const subject of await withChildren(db, [digest])) {
    for (const { tag, digest } of await signaturesOf(db, repository, subject)) {
      if ((await findImage(db, repository, digest))?.state !== "pruned") continue;
      digests.push(...(await restoreFromTrash(tx, repository, digest, actor)));
      if (!stream || (await currentItem(db, repository, tag))) continue;
      await moveTag(tx, repository, stream, { tag, target: { digest, source: null }, actor });
      await touchStream(tx, repository);
    }
  }
  return digests;
}

/** A deleted stream as a new object, without the old one's owners and finalizers. */
function recreated(stream: StoredStream, now: number): StoredStream {
  const { namespace, name, labels, annotations, generation } = stream.metadata ?? {};
  const identity = { uid: randomUUID(), creationTimestamp: timestamp(now) };
  return { ...stream, metadata: { namespace, name, labels, annotations, generation, ...identity } };
}
