import type { Store, Tx } from "#core/store/store";
import { batches, type Pace } from "#core/support/pace";
import { type Digest, digestsOf } from "./digest.ts";
import { statesOf } from "./images.ts";
import { ensureRepository, type Repository, type RepositoryKey } from "./repositories.ts";

/** An image that a write is about to tag. `store` makes it live in the repository, and may run twice. */
export interface NeededImage {
  digest: Digest;
  store(tx: Tx, repository: Repository): Promise<unknown>;
}

export type StoreImages = (tx: Tx, repository: Repository) => Promise<void>;

const IMAGES_PER_TRANSACTION = 25;

/**
 * Gives the step by which a transaction stores its images. Many images are stored ahead, in short transactions, as a
 * push stores an index's children, and the step only brings back those that a prune has taken since. A dry run stores
 * none of so many.
 */
export async function stageImages(
  store: Store,
  key: RepositoryKey,
  images: NeededImage[],
  { dryRun, pace }: { dryRun: boolean; pace: Pace },
): Promise<StoreImages> {
  if (images.length <= IMAGES_PER_TRANSACTION) return (tx, repository) => storeEach(tx, repository, images);
  if (dryRun) return async () => undefined;
  for await (const some of batches(images, pace, IMAGES_PER_TRANSACTION))
    await store.write(async (tx) => storeEach(tx, await ensureRepository(tx, key), some), { durable: false });
  return async (tx, repository) => {
    const states = await statesOf(tx.db, repository, digestsOf(images));
    const lost = images.filter(({ digest }) => states.get(digest) !== "live");
    await storeEach(tx, repository, lost);
  };
}

export async function storeEach(tx: Tx, repository: Repository, images: NeededImage[]): Promise<void> {
  for (const image of images) await image.store(tx, repository);
}
