import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import type { Digest } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import { findImage, linkImage, statesOf } from "./images.ts";
import { withChildren } from "./lookup.ts";
import type { Repository } from "./repositories.ts";
import { signaturesOf } from "./signatures.ts";
import { ensureStream, moveTags, streamKey, streamTable, touchStream } from "./streams.ts";
import { type Actor, currentItem, type TagTarget } from "./tags.ts";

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
  const deleted = link?.state === "deleted" ? await deletedTags(tx.db, repository, { digest }) : [];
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
  const states = await statesOf(tx.db, repository, imagesOf(tags));
  const isLost = ({ digest }: DeletedTag) => digest !== null && !states.has(digest);
  const moves = new Map(tags.filter((one) => !isLost(one)).map((one) => [one.tag, one]));
  const restored: RestoredImages = {
    images: [],
    tags: [...moves.keys()],
    lostTags: tags.filter(isLost).map(({ tag }) => tag),
  };
  if (moves.size === 0) return restored;
  await moveTags(tx, repository, await ensureStream(tx, repository), moves, actor);
  for (const [digest, state] of states)
    if (state !== "live") restored.images.push(...(await restoreFromTrash(tx, repository, digest, actor)));
  await touchStream(tx, repository);
  return restored;
}

export function imagesOf(tags: DeletedTag[]): Digest[] {
  return tags.flatMap(({ digest }) => digest ?? []);
}

/** The tags that are deleted now: all, some, or those that last pointed at one image. */
export function deletedTags(
  db: Db,
  repository: Repository,
  { tags, digest }: { tags?: string[]; digest?: Digest } = {},
): Promise<DeletedTag[]> {
  let deleted = db
    .selectFrom("tag_events")
    .select(["tag", "digest", "source", "at"])
    .where((e) => e.and({ repository_id: repository.id, action: "deleted" }))
    // Asked row by row: PostgreSQL makes a join quadratic while its statistics lack the repository.
    .where("id", "=", ({ selectFrom }) =>
      selectFrom("tag_events as event")
        .select(({ fn }) => fn.max("event.id").as("newest"))
        .where("event.repository_id", "=", repository.id)
        .whereRef("event.tag", "=", "tag_events.tag"),
    );
  if (tags) deleted = deleted.where("tag", "in", tags);
  if (digest) deleted = deleted.where("digest", "=", digest);
  return deleted.orderBy("tag").execute();
}

/** Restores an image and its signatures, and returns those that were in the trash. */
export async function restoreFromTrash(
  tx: Tx,
  repository: Repository,
  digest: Digest,
  actor: Actor,
): Promise<Digest[]> {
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
      await moveTags(tx, repository, stream, [[tag, { digest, source: null }]], actor);
      await touchStream(tx, repository);
    }
  }
  return digests;
}
