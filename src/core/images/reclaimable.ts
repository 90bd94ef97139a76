import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { chunks } from "#core/support/collections";
import type { Pace } from "#core/support/pace";
import type { Digest } from "./digest.ts";
import type { LinkState } from "./images.ts";
import type { InventoryImage } from "./inventory.ts";

const ROWS = 500;

/** Counts a blob's removed uses. It is freed only if that is all of them; its bytes count for the `first` image. */
interface Tally {
  first: Digest;
  uses: number;
}

/**
 * The bytes that go with each removed image, given once for each repository that it leaves. What a push or an image in
 * one of the `staying` states still needs counts for nothing, and what several removed images share counts once.
 */
export async function reclaimableBytes(
  store: Store,
  removed: InventoryImage[],
  staying: LinkState[],
  pace: Pace,
): Promise<Map<Digest, number>> {
  const { db } = store;
  const leaving = new Map<Digest, { size: number; links: number }>();
  for (const { digest, size } of removed) leaving.set(digest, { size, links: (leaving.get(digest)?.links ?? 0) + 1 });

  const bytes = new Map<Digest, number>();
  const blobs = new Map<Digest, Tally>();
  // In order, so that the indexes are read from one end to the other.
  for (const some of chunks([...leaving.keys()].sort(), ROWS)) {
    for (const { digest, links } of await countLinks(db, some, staying)) {
      const image = leaving.get(digest);
      if (image?.links === links) bytes.set(digest, image.size);
    }
    const parts = db.selectFrom("image_parts").select(["image", "part"]).where("role", "=", "blob");
    for (const { image, part } of await parts.where("image", "in", some).execute()) {
      if (!bytes.has(image)) continue;
      const tally = blobs.get(part) ?? { first: image, uses: 0 };
      tally.uses += leaving.get(image)?.links ?? 0;
      blobs.set(part, tally);
    }
    await pace();
  }

  const leases = db.selectFrom("repository_blobs").select("digest").where("leased_until", ">", store.now());
  if (blobs.size > 0) for (const { digest } of await leases.execute()) blobs.delete(digest);
  for (const some of chunks([...blobs.keys()].sort(), ROWS)) {
    for (const { digest, size, uses } of await countUses(db, some, staying)) {
      const tally = blobs.get(digest);
      if (tally && (uses ?? tally.uses) === tally.uses) bytes.set(tally.first, (bytes.get(tally.first) ?? 0) + size);
    }
    await pace();
  }
  return bytes;
}

function countLinks(db: Db, images: Digest[], states: LinkState[]) {
  return db
    .selectFrom("repository_images")
    .select(["digest", (e) => e.fn.countAll<number>().as("links")])
    .where("digest", "in", images)
    .where("state", "in", states)
    .groupBy("digest")
    .execute();
}

/** Counts the uses of each blob. They are null for a blob of only one image, which is freed with that image. */
function countUses(db: Db, blobs: Digest[], states: LinkState[]) {
  return db
    .selectFrom("blobs")
    .select(["digest", "size"])
    .select((e) => {
      const naming = e.selectFrom("image_parts").whereRef("image_parts.part", "=", "blobs.digest");
      const uses = naming
        .crossJoin("repository_images as link")
        .select(({ fn }) => fn.countAll<number>().as("uses"))
        .whereRef("link.digest", "=", "image_parts.image")
        .where("link.state", "in", states);
      return e
        .case()
        .when(e.exists(naming.select("image").limit(1).offset(1)))
        .then(uses)
        .end()
        .as("uses");
    })
    .where("digest", "in", blobs)
    .execute();
}
