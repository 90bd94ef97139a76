import {
  BUILD_CACHE_NAMESPACE,
  forgetCacheEvents,
  isLiveCache,
  removeEmptyCache,
  staleSteps,
} from "#core/images/build-cache";
import { deleteTags } from "#core/images/delete";
import { listRepositories, type Repository } from "#core/images/repositories";
import { removeSpecTags } from "#core/images/spec-tags";
import { streamKey, streamTable } from "#core/images/streams";
import { readHistory } from "#core/images/tags";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { SYSTEM_USER } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import type { Pruner } from "./pruner.ts";

const VIA = "build cache";

/** Keeps the layer caches of builds within their limits. What goes skips the trash, since a build can make it again. */
export async function trimBuildCaches({ store, findNamespace }: Context, pruner: Pruner): Promise<void> {
  const uid = (await findNamespace(BUILD_CACHE_NAMESPACE))?.metadata?.uid;
  const caches = uid ? await listRepositories(store.db, uid) : [];
  let hasGarbage = false;
  for (const cache of caches) {
    if (await streamTable.get(store.db, streamKey(cache))) await store.write((tx) => untag(tx, cache));
    hasGarbage ||= await hasUntaggedImage(store.db, cache);
  }
  if (hasGarbage) await collect(pruner);
  for (const cache of caches) {
    await store.write(async (tx) => {
      await forgetCacheEvents(tx, cache);
      await removeEmptyCache(tx, cache);
    });
  }
}

async function collect(pruner: Pruner): Promise<void> {
  const caller = { user: SYSTEM_USER, via: VIA };
  const spec = { namespace: BUILD_CACHE_NAMESPACE, keepYoungerThan: "0s", confirm: true };
  await pruner.pruneImages(caller, { ...spec, keepTagRevisions: 0 });
  await pruner.pruneTrash(caller, spec);
}

async function untag(tx: Tx, repository: Repository): Promise<void> {
  const history = await readHistory(tx.db, repository);
  const isLive = await isLiveCache(tx.db, repository);
  const stale = isLive ? staleSteps(history, tx.now) : history.map(({ tag }) => tag);
  await deleteTags(tx, repository, stale, { user: SYSTEM_USER.name, via: VIA });
  if (isLive) return;
  await removeSpecTags(tx, repository);
  await streamTable.remove(tx, streamKey(repository));
}

async function hasUntaggedImage(db: Db, { id }: Repository): Promise<boolean> {
  const tagged = db.selectFrom("tags").select("digest").where("repository_id", "=", id).where("digest", "is not", null);
  const images = db.selectFrom("repository_images").select("digest").where("repository_id", "=", id);
  return Boolean(await images.where("digest", "not in", tagged).limit(1).executeTakeFirst());
}
