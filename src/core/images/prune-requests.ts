import { ESSENTIAL } from "#core/store/group-commit";
import type { Store, Tx } from "#core/store/store";
import { chunks, groupBy } from "#core/support/collections";
import type { Pace } from "#core/support/pace";
import type { Digest } from "./digest.ts";
import { digestsOf } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import { inventoryAbove } from "./inventory.ts";
import { IMAGES_PER_TRANSACTION } from "./prune.ts";
import { confirmPrune, type KeepReason } from "./prune-plan.ts";
import { type Repository, repositoryById } from "./repositories.ts";
import type { Actor } from "./tags.ts";
import { moveToTrash } from "./trash.ts";

// A pruner that cannot see the holds, such as `oc adm prune images`, chooses images itself and is never refused.
// A needed image is marked, and pruned once nothing needs it. A push, a tag or a restore clears the mark.

/** "unchanged" is for an image that was in the trash, or marked, already. */
export type PruneRequestResult = { result: "pruned" | "unchanged" } | { result: "deferred"; reasons: KeepReason[] };

/** Prunes an image, or marks it if something needs it. The caller must have refreshed the holds. */
export async function requestPrune(
  tx: Tx,
  repository: Repository,
  digest: Digest,
  actor: Actor,
): Promise<PruneRequestResult> {
  const inventory = await inventoryAbove(tx.db, repository, [digest], tx.now);
  if (inventory.images.get(digest)?.state !== "live") return { result: "unchanged" };
  const reasons = confirmPrune(inventory, (image) => image.digest === digest).keep.get(digest);
  if (!reasons) {
    await moveToTrash(tx, repository, [digest], actor);
    return { result: "pruned" };
  }
  const { numUpdatedRows } = await tx.db
    .updateTable("repository_images")
    .set({ deferred_by: actor.user })
    .where((e) => e.and({ repository_id: repository.id, digest }))
    .where("deferred_by", "is", null)
    .executeTakeFirstOrThrow();
  if (numUpdatedRows === 0n) return { result: "unchanged" };
  await recordImageEvents(tx, repository, [digest], "deferred", actor);
  return { result: "deferred", reasons };
}

/** Prunes the marked images that nothing needs any more. `refreshHolds` is called only if there seems to be one. */
export async function settleDeferred(store: Store, refreshHolds: () => Promise<void>, pace: Pace): Promise<number> {
  let refreshed: Promise<void> | undefined;
  let pruned = 0;
  const links = store.db.selectFrom("repository_images").select(["repository_id", "digest"]);
  const all = await links.where("deferred_by", "is not", null).execute();
  for (const [id, marked] of groupBy(all, (link) => link.repository_id)) {
    const repository = await repositoryById(store.db, id);
    for (const digests of chunks(digestsOf(marked), IMAGES_PER_TRANSACTION)) {
      await pace();
      if ((await store.read((db) => findDue({ db, now: store.now() }, repository, digests))).length === 0) continue;
      refreshed ??= refreshHolds();
      await refreshed;
      pruned += await store.write(async (tx) => {
        const due = await findDue(tx, repository, digests);
        for (const [user, images] of groupBy(due, (image) => image.user))
          await moveToTrash(tx, repository, digestsOf(images), { user, via: "deferred prune" });
        return due.length;
      }, ESSENTIAL);
    }
  }
  return pruned;
}

async function findDue({ db, now }: Tx, repository: Repository, digests: Digest[]) {
  const inventory = await inventoryAbove(db, repository, digests, now);
  const { remove } = confirmPrune(inventory, ({ deferredBy }) => deferredBy !== null);
  return remove.map(({ digest, deferredBy }) => ({ digest, user: deferredBy ?? "" }));
}
