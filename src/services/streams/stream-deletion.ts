import { rememberedTags, rememberStream } from "#core/images/deleted-streams";
import { clearFailures } from "#core/images/import-failures";
import { repositoryOfStream } from "#core/images/repositories";
import { readSpecTags, removeSpecTags } from "#core/images/spec-tags";
import { type StoredStream, streamTable } from "#core/images/streams";
import { listTagNames, removeTags, TAGS_PER_TRANSACTION } from "#core/images/tags";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { ESSENTIAL } from "#core/store/group-commit";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { type Pace, unresting } from "#core/support/pace";
import { isFinalized } from "#runtime/api/metadata";
import { nameOf } from "./spec-tags.ts";

// A stream with very many tags loses them in short transactions. Meanwhile it is stored with a deletionTimestamp and no
// finalizer, so that the import controller can finish if the server dies.

/** Removes a stream, or else a batch of its tags, and keeps what a restore needs. */
export async function continueDeletion(tx: Tx, last: StoredStream, user: string): Promise<void> {
  const { db } = tx;
  const repository = await repositoryOfStream(db, nameOf(last));
  if (!repository) return streamTable.remove(tx, keyOf(last));
  const earlier = (await findDeleting(db, keyOf(last))) && (await rememberedTags(db, repository));
  const names = await listTagNames(db, repository, TAGS_PER_TRANSACTION + 1);
  await removeTags(tx, repository, names, { user, via: "stream deletion" });
  const removed = [...new Set([...(earlier ?? []), ...names])];
  if (names.length > TAGS_PER_TRANSACTION) {
    await rememberStream(tx, repository, last, removed);
    await streamTable.put(tx, last);
    return;
  }
  const tags = (await readSpecTags(db, repository, unresting())).map(({ tag }) => tag);
  await rememberStream(tx, repository, { ...last, spec: { ...last.spec, tags } }, removed);
  await removeSpecTags(tx, repository);
  await clearFailures(tx, repository);
  await streamTable.remove(tx, keyOf(last));
}

/** Takes a stream's deletion to its end, if one has begun. Several callers share the work. */
export async function finishDeletion(store: Store, key: ObjectKey, user: string, pace: Pace): Promise<void> {
  while (await findDeleting(store.db, key)) {
    await pace();
    await store.write(async (tx) => {
      const stream = await findDeleting(tx.db, key);
      if (stream) await continueDeletion(tx, stream, user);
    }, ESSENTIAL);
  }
}

async function findDeleting(db: Db, key: ObjectKey): Promise<StoredStream | undefined> {
  const stream = await streamTable.get(db, key);
  return stream && isFinalized(stream) ? stream : undefined;
}
