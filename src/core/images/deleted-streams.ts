import { randomUUID } from "node:crypto";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { timestamp } from "#core/support/duration";
import { inBatches, type Pace } from "#core/support/pace";
import type { Digest } from "./digest.ts";
import { statesOf } from "./images.ts";
import type { Repository } from "./repositories.ts";
import { deletedTags, imagesOf, type RestoredImages, restoreFromTrash, restoreTags } from "./restore.ts";
import { findSpecTags, isLocal, putSpecTags, type SpecTag } from "./spec-tags.ts";
import type { NeededImage } from "./staging.ts";
import { copyLocalTags, type StoredStream, streamKey, streamTable, touchStream } from "./streams.ts";
import type { Actor } from "./tags.ts";

type RememberedStream = StoredStream & { spec?: { tags?: SpecTag[] } };

function rowOf(db: Db, { id }: Repository) {
  return db.selectFrom("deleted_streams").where("repository_id", "=", id);
}

/** Keeps what `restoreStream` needs: a stream with its spec tags, and the names of the tags that went with it. */
export async function rememberStream({ db }: Tx, { id }: Repository, stream: RememberedStream, tags: string[]) {
  await db
    .insertInto("deleted_streams")
    .values({ repository_id: id, body: JSON.stringify(stream), tags: JSON.stringify(tags) })
    .onConflict((conflict) =>
      conflict
        .column("repository_id")
        .doUpdateSet(({ ref }) => ({ body: ref("excluded.body"), tags: ref("excluded.tags") })),
    )
    .execute();
}

/** The names of the tags that went with the last deletion of a stream. Undefined if there is none to undo. */
export async function rememberedTags(db: Db, repository: Repository): Promise<string[] | undefined> {
  const row = await rowOf(db, repository).select("tags").executeTakeFirst();
  return row && JSON.parse(row.tags);
}

async function rememberedStream(db: Db, repository: Repository): Promise<RememberedStream> {
  return JSON.parse((await rowOf(db, repository).select("body").executeTakeFirstOrThrow()).body);
}

/**
 * Undoes the last deletion of a stream, if there was one, for up to `limit` tags; the next call goes on from there. A
 * stream or a tag that was made anew stays as it is.
 */
export async function restoreStream(
  tx: Tx,
  repository: Repository,
  actor: Actor,
  limit: number,
): Promise<(RestoredImages & { hasMore: boolean }) | undefined> {
  const { db } = tx;
  const names = await rememberedTags(db, repository);
  if (!names) return undefined;
  const stream = (await streamTable.get(db, streamKey(repository))) ?? (await recreate(tx, repository, names));
  const tags = await inBatches(names.slice(0, limit), (tags) => deletedTags(db, repository, { tags }));
  const restored = await restoreTags(tx, repository, tags, actor);
  if (names.length > limit) {
    const update = db.updateTable("deleted_streams").set({ tags: JSON.stringify(names.slice(limit)) });
    await update.where("repository_id", "=", repository.id).execute();
    return { ...restored, hasMore: true };
  }

  // The spec comes last, since a spec tag that had no image yet would be imported anew.
  const { metadata, spec } = await rememberedStream(db, repository);
  const isRecreated = metadata?.uid === stream.metadata?.uid;
  if (isRecreated) await restoreSpecTags(tx, repository, spec?.tags ?? []);
  await db.deleteFrom("deleted_streams").where("repository_id", "=", repository.id).execute();
  return { ...restored, stream: isRecreated, hasMore: false };
}

/** Stores a deleted stream as a new object, without the old one's owners, finalizers and spec tags. */
async function recreate(tx: Tx, repository: Repository, tags: string[]): Promise<StoredStream> {
  const old = await rememberedStream(tx.db, repository);
  const { namespace, name, labels, annotations, generation } = old.metadata ?? {};
  const identity = { uid: randomUUID(), creationTimestamp: timestamp(tx.now) };
  const metadata = { namespace, name, labels, annotations, generation, ...identity };
  // The new UID tells this stream from one that a push made.
  await rememberStream(tx, repository, { ...old, metadata }, tags);
  const { tags: _, ...spec } = old.spec ?? {};
  return streamTable.put(tx, { ...old, metadata, spec });
}

async function restoreSpecTags(tx: Tx, repository: Repository, all: SpecTag[]): Promise<void> {
  const namesOf = (tags: SpecTag[]) => tags.map(({ name }) => name);
  const present = await findSpecTags(tx.db, repository, namesOf(all));
  const tags = all.filter(({ name }) => !present.has(name));
  if (tags.length === 0) return;
  const unowned = tags.map((tag) => ({ tag }));
  await putSpecTags(tx, repository, unowned);
  await copyLocalTags(tx, repository, namesOf(tags.filter(isLocal)));
  await touchStream(tx, repository);
}

/** The images that `restoreStream` takes out of the trash. Storing one adds what comes back to `restored`. */
export async function imagesToRestore(db: Db, repository: Repository, actor: Actor, restored: Set<Digest>, pace: Pace) {
  const names = (await rememberedTags(db, repository)) ?? [];
  const tags = await inBatches(names, (tags) => deletedTags(db, repository, { tags }), pace);
  const states = await statesOf(db, repository, imagesOf(tags));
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
