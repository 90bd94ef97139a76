import { ESSENTIAL } from "#core/store/group-commit";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { chunks, groupBy } from "#core/support/collections";
import { inBatches, type Pace } from "#core/support/pace";
import { deleteTags } from "./delete.ts";
import type { Digest } from "./digest.ts";
import { digestsOf } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import type { Hold } from "./holds.ts";
import { removeImageObjects } from "./image-objects.ts";
import { type ImageEdge, inventoryAround } from "./inventory.ts";
import { type Repository, repositoriesWith } from "./repositories.ts";
import { subjectOfTag } from "./signatures.ts";
import { type Actor, TAGS_PER_TRANSACTION } from "./tags.ts";
import { unlinkBlobs, unlinkImages, untag } from "./trash.ts";

/** What a purge removed from each repository, and the blobs that it had to leave. */
export interface Purged {
  repositories: { repository: Repository; images: Digest[]; tags: string[]; holds: Hold[] }[];
  /** The blobs that stay because another image has them too, each with one such image. */
  shared: { blob: Digest; image: Digest }[];
}

const ROWS = 500;

/**
 * The one removal that holds do not stop. It takes an image out of every repository and past the trash, with the
 * indexes that contain it, and the children and referrers that nothing else keeps. A dry run, which is to be rolled
 * back, spares itself the deletion of the tags.
 */
export async function purgeImage(tx: Tx, digest: Digest, actor: Actor, { dryRun = false } = {}): Promise<Purged> {
  const purged: Purged = { repositories: [], shared: [] };
  const blobs = new Set<Digest>();
  for (const repository of await repositoriesWith(tx.db, digest)) {
    const found = await findImagesToPurge(tx, repository, digest);
    for (const some of chunks(found.images, ROWS)) {
      const parts = tx.db.selectFrom("image_parts").select("part").where("role", "=", "blob");
      const named = (await parts.distinct().where("image", "in", some).execute()).map(({ part }) => part);
      for (const blob of named) blobs.add(blob);
      await recordImageEvents(tx, repository, named, "blob-purged", actor);
      if (!dryRun) await untag(tx, repository, some, actor);
      await unlinkImages(tx, repository, some);
      await removeImageObjects(tx, some);
    }
    await recordImageEvents(tx, repository, found.images, "purged", actor);
    purged.repositories.push({ repository, ...found });
  }
  for (const blob of blobs) {
    // In every repository, and whatever its lease: it may have been mounted where no manifest names it yet.
    const links = tx.db.selectFrom("repository_blobs").select("repository_id as id").where("digest", "=", blob);
    for (const link of await links.execute()) await unlinkBlobs(tx, link, [blob], Number.MAX_SAFE_INTEGER);
    const users = tx.db.selectFrom("image_parts").select("image").where("part", "=", blob);
    const user = (await links.executeTakeFirst()) && (await users.limit(1).executeTakeFirst());
    if (user) purged.shared.push({ blob, image: user.image });
  }
  return purged;
}

/** Before the purge of an image with very many tags, deletes most in short transactions. Gives them by repository. */
export async function untagAhead(
  store: Store,
  digest: Digest,
  actor: Actor,
  pace: Pace,
): Promise<Map<number, string[]>> {
  const deleted = new Map<number, string[]>();
  for (const repository of await repositoriesWith(store.db, digest)) {
    const fullBatch = async (db: Db) => {
      const tags = db
        .selectFrom("tags")
        .select("name")
        .where((e) => e.and({ repository_id: repository.id, digest }));
      const found = await tags.limit(TAGS_PER_TRANSACTION).execute();
      return found.length === TAGS_PER_TRANSACTION ? found.map(({ name }) => name) : [];
    };
    for (await pace(); (await fullBatch(store.db)).length > 0; await pace()) {
      const names = await store.write(async (tx) => {
        const names = await fullBatch(tx.db);
        await deleteTags(tx, repository, names, actor);
        return names;
      }, ESSENTIAL);
      deleted.set(repository.id, [...(deleted.get(repository.id) ?? []), ...names]);
    }
  }
  return deleted;
}

/** Whether a digest is that of an image in some repository or its trash, or of a stored blob of such an image. */
export async function isStored(db: Db, digest: Digest): Promise<boolean> {
  const image = db.selectFrom("images").select("digest").where("digest", "=", digest);
  const parts = db.selectFrom("image_parts").innerJoin("blobs", "blobs.digest", "part").select("part");
  const blob = parts.where("part", "=", digest).limit(1);
  return Boolean((await image.executeTakeFirst()) ?? (await blob.executeTakeFirst()));
}

/** The image and the indexes above it, whatever keeps them, and the images below it that nothing else keeps. */
async function findImagesToPurge({ db, now }: Tx, repository: Repository, digest: Digest) {
  const { images, edges, history, holds } = await inventoryAround(db, repository, digest, now);
  const forced = reach([digest], edges, ({ from, to, as }) => (as === "child" ? [to, from] : []));
  const below = reach(forced, edges, ({ from, to }) => [from, to]);
  const items = db.selectFrom("tag_history").select(["tag", "digest"]).where("repository_id", "=", repository.id);
  const unforced = [...below].filter((one) => !forced.has(one));
  const revisions = await inBatches(unforced, (some) => items.where("digest", "in", some).execute());
  const tagged = new Set(revisions.filter(({ tag }) => !subjectOfTag(tag)).map((item) => item.digest));
  const held = new Set(digestsOf(holds));
  const standsAlone = (one: Digest) => !forced.has(one) && (!below.has(one) || tagged.has(one) || held.has(one));
  const kept = reach([...images.keys()].filter(standsAlone), edges, ({ from, to }) =>
    forced.has(to) ? [] : [from, to],
  );
  const toPurge = new Set([...below].filter((one) => images.has(one) && !kept.has(one)));
  return {
    images: [...toPurge],
    tags: history.filter((item) => item.digest && toPurge.has(item.digest)).map(({ tag }) => tag),
    holds: holds.filter((hold) => toPurge.has(hold.digest)),
  };
}

/** All that can be reached from `starts` by the steps that `stepOf` makes of the edges. */
function reach(starts: Iterable<Digest>, edges: ImageEdge[], stepOf: (edge: ImageEdge) => Digest[]): Set<Digest> {
  const steps = groupBy(edges.map(stepOf), ([from]) => from);
  const reached = new Set(starts);
  for (const digest of reached) for (const [, to] of steps.get(digest) ?? []) if (to) reached.add(to);
  return reached;
}
