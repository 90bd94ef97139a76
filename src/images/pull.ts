import type { Store } from "../store/store.ts";
import type { Db } from "../store/tables.ts";
import { type Digest, isDigest } from "./digest.ts";
import { isTagHeld } from "./holds.ts";
import { findImage, type ImageContent, type LinkState, linkImage } from "./images.ts";
import { findRepository, type Repository, type RepositoryKey } from "./repositories.ts";
import { lastDigestOf } from "./tags.ts";

export interface Pullable extends ImageContent {
  repository: Repository;
  state: Exclude<LinkState, "deleted">;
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
  const digest = isDigest(reference) ? reference : await digestOfTag(db, repository, reference, now);
  const image = digest && (await findImage(db, repository, digest));
  return image && image.state !== "deleted" ? { ...image, repository, state: image.state } : undefined;
}

/** Brings a pruned image back, because someone pulls it. Undefined if the trash was emptied first. */
export function restoreForPull(store: Store, { repository, digest }: Pullable): Promise<Pullable | undefined> {
  return store.write(async (tx) => {
    const image = await findPullable(tx.db, repository, digest, tx.now);
    if (image) await linkImage(tx, repository, repository, digest);
    return image && { ...image, state: "live" };
  });
}

async function digestOfTag(db: Db, repository: Repository, tag: string, now: number): Promise<Digest | undefined> {
  const last = await lastDigestOf(db, repository, tag);
  return last && (!last.deleted || (await isTagHeld(db, repository, tag, now))) ? last.digest : undefined;
}
