import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { Failure } from "#core/support/errors";
import { type Digest, digestsOf } from "./digest.ts";
import { recordImageEvents } from "./history.ts";
import { linkImage, type NewImage, putImage, recordManifest } from "./images.ts";
import { withChildren } from "./lookup.ts";
import type { Repository } from "./repositories.ts";
import { setTags } from "./tags.ts";

export const COPIER = { user: "system:berth", via: "kept copies" };

/**
 * Stores the manifests of a copy, each after its children. An index may lack those of other platforms. Only a
 * signature has a tag, since any other tag would keep its image for good.
 */
export async function putCopy(tx: Tx, repository: Repository, images: NewImage[], tag?: string): Promise<void> {
  await requireNotPurged(tx.db, digestsOf(images));
  for (const image of images) {
    if (image.manifest.config) await putImage(tx, repository, image);
    else await recordManifest(tx.db, image).then(() => linkImage(tx, repository, repository, image.digest));
  }
  const digest = images.at(-1)?.digest;
  if (tag && digest) await setTags(tx, repository, new Map([[tag, { digest, source: null }]]), 1, COPIER);
}

/** What `berth images delete --force` has destroyed must not come back as a copy. */
export async function requireNotPurged(db: Db, digests: Digest[]): Promise<void> {
  const purges = db.selectFrom("image_events").select(["digest", "actor"]).where("action", "=", "purged");
  const purge = await purges.where("digest", "in", digests).limit(1).executeTakeFirst();
  if (purge) throw new Failure(`${purge.actor} destroyed ${purge.digest} by force, so it is not copied again`);
}

/** Makes copies impossible to pull, whatever holds them. They stay in the trash, so copying them again costs little. */
export async function withdrawCopies(tx: Tx, repository: Repository, roots: Digest[]): Promise<void> {
  const withdrawn = await tx.db
    .updateTable("repository_images")
    .set({ state: "deleted", trashed_at: tx.now })
    .where("repository_id", "=", repository.id)
    .where("digest", "in", [...(await withChildren(tx.db, roots))])
    .where("state", "!=", "deleted")
    .returning("digest")
    .execute();
  await recordImageEvents(tx, repository, digestsOf(withdrawn), "deleted", COPIER);
}
