import { randomUUID } from "node:crypto";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { timestamp } from "#core/support/duration";
import { unresting } from "#core/support/pace";
import type { Digest } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import { findImage, linkImage, statesOf } from "./images.ts";
import { withChildren } from "./lookup.ts";
import type { Repository } from "./repositories.ts";
import { signaturesOf } from "./signatures.ts";
import { putSpecTags, readSpecTags, type SpecTag } from "./spec-tags.ts";
import type { NeededImage } from "./staging.ts";
import { ensureStream, moveTags, type StoredStream, streamKey, streamTable, touchStream } from "./streams.ts";
import { type Actor, currentItem, listTagNames, type TagTarget } from "./tags.ts";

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

type RememberedStream = StoredStream & { spec?: { tags?: SpecTag[] } };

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

/** Keeps what `restoreStream` needs of a stream that is about to lose its tags and be deleted. */
export async function rememberStream({ db }: Tx, repository: Repository, stream: StoredStream): Promise<void> {
  const tags = (await readSpecTags(db, repository, unresting())).map(({ tag }) => tag);
  const whole: RememberedStream = { ...stream, spec: { ...stream.spec, tags } };
  const row = { body: JSON.stringify(whole), tags: JSON.stringify(await listTagNames(db, repository)) };
  await db
    .insertInto("deleted_streams")
    .values({ repository_id: repository.id, ...row })
    .onConflict((conflict) => conflict.column("repository_id").doUpdateSet(row))
    .execute();
}

/** Undoes the last deletion of a stream, if there was one. A stream or a tag that was made anew stays as it is. */
export async function restoreStream(tx: Tx, repository: Repository, actor: Actor): Promise<RestoredImages | undefined> {
  const tags = await rememberedTags(tx.db, repository);
  const remembered = tx.db.deleteFrom("deleted_streams").where("repository_id", "=", repository.id);
  const row = await remembered.returning("body").executeTakeFirst();
  if (!row) return undefined;
  const isMissing = !(await streamTable.get(tx.db, streamKey(repository)));
  if (isMissing) {
    const { spec: { tags: specTags = [], ...spec } = {}, ...rest }: RememberedStream = JSON.parse(row.body);
    await streamTable.put(tx, recreated({ ...rest, spec }, tx.now));
    const unowned = specTags.map((tag) => ({ tag }));
    await putSpecTags(tx, repository, unowned);
  }
  return { ...(await restoreTags(tx, repository, tags, actor)), stream: isMissing };
}

/** The images that `restoreStream` takes out of the trash. Storing one adds what comes back to `restored`. */
export async function imagesToRestore(db: Db, repository: Repository, actor: Actor, restored: Set<Digest>) {
  const states = await statesOf(db, repository, imagesOf(await rememberedTags(db, repository)));
  const trashed = [...states.keys()].filter((digest) => states.get(digest) !== "live");
  return trashed.map(
    (digest): NeededImage => ({
      digest,
      async store(tx) {
        for (const one of await restoreFromTrash(tx, repository, digest, actor)) restored.add(one);
      },
    }),
  );
}

/** The tags that went with the last deletion of a stream, and have not been made anew. */
async function rememberedTags(db: Db, repository: Repository): Promise<DeletedTag[]> {
  const remembered = db.selectFrom("deleted_streams").select("tags").where("repository_id", "=", repository.id);
  const names = new Set<string>(JSON.parse((await remembered.executeTakeFirst())?.tags ?? "[]"));
  return names.size > 0 ? (await deletedTags(db, repository)).filter(({ tag }) => names.has(tag)) : [];
}

function imagesOf(tags: DeletedTag[]): Digest[] {
  return tags.flatMap(({ digest }) => digest ?? []);
}

/** The tags that are deleted now: all, one, or those that last pointed at one image. */
export function deletedTags(
  db: Db,
  repository: Repository,
  { tag, digest }: { tag?: string; digest?: Digest } = {},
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
  if (tag) deleted = deleted.where("tag", "=", tag);
  if (digest) deleted = deleted.where("digest", "=", digest);
  return deleted.orderBy("tag").execute();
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
      await moveTags(tx, repository, stream, [[tag, { digest, source: null }]], actor);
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
