import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { findBlob } from "./blobs.ts";
import { type Digest, digestsOf } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import { type Hold, resolveHolds } from "./holds.ts";
import { removeImageObjects } from "./image-objects.ts";
import { findImage } from "./images.ts";
import type { Repository } from "./repositories.ts";
import { removeSpecTags } from "./spec-tags.ts";
import { streamKey, streamTable, touchStream } from "./streams.ts";
import { type Actor, removeTags } from "./tags.ts";

// Explicit deletions of tags, manifests and blobs. They only hide: the bytes stay until the trash is emptied.

/** What blocks the deletion of a manifest or a blob. */
export interface DeletionBlockers {
  /** The holds on it, or on an image that references it. */
  holds: Hold[];
  /** The live images or indexes that name it. */
  images: Digest[];
}

/** The result of a deletion. Guessed holds do not block it, and are returned so that the caller can warn. */
export type Deletion =
  { result: "deleted"; guesses: Hold[] } | { result: "absent" } | ({ result: "needed" } & DeletionBlockers);

/** Removes tags from a stream's history and its spec, and says whether any existed. Their images stay. */
export async function deleteTags(tx: Tx, repository: Repository, names: string[], actor: Actor): Promise<boolean> {
  const existed = await removeTags(tx, repository, names, actor);
  if (!(await removeSpecTags(tx, repository, names))) {
    if (existed) await touchStream(tx, repository);
    return existed;
  }
  const stream = await streamTable.get(tx.db, streamKey(repository));
  const metadata = { ...stream?.metadata, generation: (stream?.metadata?.generation ?? 0) + 1 };
  await streamTable.put(tx, { ...stream, metadata });
  return true;
}

/** Moves an image to the trash with the tags that point at it. The caller must have refreshed the holds. */
export async function deleteManifest(tx: Tx, repository: Repository, digest: Digest, actor: Actor): Promise<Deletion> {
  const { db, now } = tx;
  const image = await findImage(db, repository, digest);
  if (!image || image.state === "deleted") return { result: "absent" };
  const blockers = await blockersOf(tx, repository, digest, "child");
  if (isNeeded(blockers)) return { result: "needed", ...blockers };

  const here = { repository_id: repository.id, digest };
  const tags = await db
    .selectFrom("tags")
    .select("name")
    .where((e) => e.and(here))
    .execute();
  const names = tags.map(({ name }) => name);
  const wasTagged = await deleteTags(tx, repository, names, actor);
  const { numDeletedRows: revisions } = await db
    .deleteFrom("tag_history")
    .where((e) => e.and(here))
    .executeTakeFirstOrThrow();
  if (!wasTagged && revisions > 0) await touchStream(tx, repository);

  // A pull of a pruned index would bring its children back, so it can no longer be pulled either.
  const toDelete = new Set([digest]);
  for (const one of toDelete) {
    await db
      .updateTable("repository_images")
      .set({ state: "deleted", trashed_at: now, deferred_by: null })
      .where((e) => e.and({ ...here, digest: one }))
      .execute();
    await removeImageObjects(tx, [one]);
    for (const index of await imagesNaming(db, repository, one, "child")) toDelete.add(index.digest);
  }
  await recordImageEvents(tx, repository, [...toDelete], "deleted", actor);
  return { result: "deleted", guesses: blockers.holds };
}

/** Hides a blob in one repository. It shows again with an image that is restored. The holds must be fresh. */
export async function deleteBlob({ db, now }: Tx, repository: Repository, digest: Digest): Promise<Deletion> {
  if (!(await findBlob(db, repository, digest))) return { result: "absent" };
  const blockers = await blockersOf({ db, now }, repository, digest, "blob");
  if (isNeeded(blockers)) return { result: "needed", ...blockers };
  await db
    .updateTable("repository_blobs")
    .set({ deleted: 1, leased_until: 0 })
    .where((e) => e.and({ repository_id: repository.id, digest }))
    .execute();
  return { result: "deleted", guesses: blockers.holds };
}

async function blockersOf({ db, now }: Tx, repository: Repository, digest: Digest, role: "blob" | "child") {
  const naming = await imagesNaming(db, repository, digest, role);
  const holds = await holdsReaching(db, repository, role === "blob" ? digestsOf(naming) : [digest], now);
  return { holds, images: digestsOf(naming.filter(({ state }) => state === "live")) };
}

function isNeeded({ holds, images }: DeletionBlockers): boolean {
  return holds.some(({ guess }) => !guess) || images.length > 0;
}

/** The holds on these images, on the indexes above them, and on the images that they refer to. */
async function holdsReaching(db: Db, repository: Repository, digests: Digest[], now: number): Promise<Hold[]> {
  const holds = await resolveHolds(db, repository, now);
  if (holds.length === 0) return [];
  const above = new Set(digests);
  for (const digest of above) {
    for (const index of await imagesNaming(db, repository, digest, "child")) above.add(index.digest);
    const image = await db.selectFrom("images").select("subject").where("digest", "=", digest).executeTakeFirst();
    if (image?.subject) above.add(image.subject);
  }
  return holds.filter(({ digest }) => above.has(digest));
}

/** The images of a repository that have this part, and can be pulled. */
function imagesNaming(db: Db, { id }: Repository, part: Digest, role: "blob" | "child") {
  return db
    .selectFrom("image_parts")
    .crossJoin("repository_images as link")
    .select(["link.digest", "link.state"])
    .whereRef("link.digest", "=", "image_parts.image")
    .where((e) => e.and({ part, role, repository_id: id }))
    .where("link.state", "!=", "deleted")
    .execute();
}
