import type { Store } from "../store/store.ts";
import type { Db } from "../store/tables.ts";
import { isDigest } from "./digest.ts";
import { isTagHeld } from "./holds.ts";
import { findImage, type ImageContent, type LinkState } from "./images.ts";
import { findRepository, type Repository, type RepositoryKey } from "./repositories.ts";
import { restoreImage } from "./restore.ts";
import { lastDigestOf } from "./tags.ts";

export interface Pullable extends ImageContent {
  repository: Repository;
  state: Exclude<LinkState, "deleted">;
  /** The tag is gone, and resolves only because something still names it. */
  byDeletedTag: boolean;
}

/** The image that a pull of this tag or digest gets. Looking changes nothing. */
export async function findPullable(
  db: Db,
  key: RepositoryKey,
  reference: string,
  now: number,
): Promise<Pullable | undefined> {
  const repository = await findRepository(db, key);
  if (!repository) return undefined;
  const target = isDigest(reference)
    ? { digest: reference, deleted: false }
    : await lastDigestOf(db, repository, reference);
  if (!target || (target.deleted && !(await isTagHeld(db, repository, reference, now)))) return undefined;
  const image = await findImage(db, repository, target.digest);
  if (!image || image.state === "deleted") return undefined;
  return { ...image, repository, state: image.state, byDeletedTag: target.deleted };
}

/** Brings a pruned image back, because someone pulls it. Gives it as it was just before, if it still was. */
export function restoreForPull(store: Store, { repository, digest }: Pullable, user: string) {
  return store.write(async (tx) => {
    const image = await findPullable(tx.db, repository, digest, tx.now);
    if (image?.state === "pruned") await restoreImage(tx, repository, digest, { user, via: "pull" });
    return image;
  });
}
