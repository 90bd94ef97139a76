import { ESSENTIAL } from "#core/store/group-commit";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { chunks } from "#core/support/collections";
import { batches, type Pace, pages } from "#core/support/pace";
import { deleteTags } from "./delete.ts";
import type { Digest } from "./digest.ts";
import { digestsOf } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import { removeImageObjects } from "./image-objects.ts";
import type { Repository } from "./repositories.ts";
import { WITH_ITS_IMAGE } from "./signatures.ts";
import { touchStream } from "./streams.ts";
import type { Actor } from "./tags.ts";

// The writes that remove images. None checks whether an image is needed: its caller must have checked, in the
// same transaction.

const ROWS = 500;

export async function moveToTrash(tx: Tx, repository: Repository, digests: Digest[], actor: Actor): Promise<void> {
  const { db, now } = tx;
  for (const some of chunks(digests, ROWS)) {
    // The only tags that let an image get this far are those of signatures.
    await untag(tx, repository, some, { ...actor, via: WITH_ITS_IMAGE });
    await db
      .updateTable("repository_images")
      .set({ state: "pruned", trashed_at: now, deferred_by: null })
      .where("repository_id", "=", repository.id)
      .where("digest", "in", some)
      .execute();
    await removeImageObjects(tx, some);
  }
  await recordImageEvents(tx, repository, digests, "pruned", actor);
}

/** Deletes the tags that point at these images, and takes the images out of the history of all others. */
export async function untag(tx: Tx, repository: Repository, digests: Digest[], actor: Actor): Promise<void> {
  const { db } = tx;
  const tags = db.selectFrom("tags").select("name").where("repository_id", "=", repository.id);
  const names = (await tags.where("digest", "in", digests).execute()).map(({ name }) => name);
  if (names.length > 0) await deleteTags(tx, repository, names, actor);
  const history = db.deleteFrom("tag_history").where("repository_id", "=", repository.id);
  const { numDeletedRows } = await history.where("digest", "in", digests).executeTakeFirstOrThrow();
  if (numDeletedRows > 0) await touchStream(tx, repository);
}

/** Drops items of the tags' histories, but never one that a tag points at now. */
export async function forgetRevisions(tx: Tx, repository: Repository, ids: number[]): Promise<void> {
  for await (const some of batches(ids)) {
    await tx.db
      .deleteFrom("tag_history")
      .where("id", "in", some)
      .where(({ exists, selectFrom }) =>
        exists(
          selectFrom("tag_history as newer")
            .select("newer.id")
            .where("newer.repository_id", "=", repository.id)
            .whereRef("newer.tag", "=", "tag_history.tag")
            .whereRef("newer.id", ">", "tag_history.id"),
        ),
      )
      .execute();
  }
  if (ids.length > 0) await touchStream(tx, repository);
}

/** Takes images out of a repository, and out of the store if no other has them. Their blobs stay linked. */
export async function unlinkImages({ db }: Tx, { id }: Repository, digests: Digest[]): Promise<void> {
  for (const some of chunks(digests, ROWS)) {
    await db.deleteFrom("repository_images").where("repository_id", "=", id).where("digest", "in", some).execute();
    const orphans = await without(some, linksOf(db, some));
    if (orphans.length === 0) continue;
    await db.deleteFrom("image_parts").where("image", "in", orphans).execute();
    await db.deleteFrom("images").where("digest", "in", orphans).execute();
  }
}

/** Unlinks those of these blobs that no image of the repository names, and that no lease keeps beyond `until`. */
export async function unlinkBlobs({ db }: Tx, { id }: { id: number }, digests: Digest[], until: number): Promise<void> {
  await db
    .deleteFrom("repository_blobs")
    .where("repository_id", "=", id)
    .where("digest", "in", digests)
    .where("leased_until", "<=", until)
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("image_parts")
            .crossJoin("repository_images as link")
            .select("link.digest")
            .whereRef("image_parts.part", "=", "repository_blobs.digest")
            .whereRef("link.digest", "=", "image_parts.image")
            .where("link.repository_id", "=", id),
        ),
      ),
    )
    .execute();
}

/** Unlinks the blobs of images that are gone and of pushes that never ended. `Blobs.collect` then frees them. */
export async function unlinkUnusedBlobs(store: Store, repository: Repository, pace: Pace): Promise<void> {
  const inRepository = (table: "repository_images" | "repository_blobs") =>
    pages<{ digest: Digest }>(ROWS, pace, (last, size) =>
      store.db
        .selectFrom(table)
        .select("digest")
        .where("repository_id", "=", repository.id)
        .where("digest", ">", (last?.digest ?? "") as Digest)
        .orderBy("digest")
        .limit(size)
        .execute(),
    );
  // A query for each blob would scan every user of a base layer, for every repository.
  const named = new Set<Digest>();
  for await (const images of inRepository("repository_images")) {
    const parts = store.db.selectFrom("image_parts").select("part");
    for (const { part } of await parts.where("image", "in", digestsOf(images)).execute()) named.add(part);
  }
  for await (const blobs of inRepository("repository_blobs")) {
    const unused = digestsOf(blobs).filter((digest) => !named.has(digest));
    if (unused.length > 0) await store.write((tx) => unlinkBlobs(tx, repository, unused, tx.now), ESSENTIAL);
  }
}

/** Whether anything went to the trash before this time. */
export async function hasTrashBefore(db: Db, time: number): Promise<boolean> {
  const query = db.selectFrom("repository_images").select("digest").where("trashed_at", "<=", time);
  return Boolean(await query.limit(1).executeTakeFirst());
}

function linksOf(db: Db, digests: Digest[]) {
  return db.selectFrom("repository_images").select("digest").where("digest", "in", digests);
}

async function without(digests: Digest[], query: ReturnType<typeof linksOf>): Promise<Digest[]> {
  const found = new Set(digestsOf(await query.execute()));
  return digests.filter((digest) => !found.has(digest));
}
