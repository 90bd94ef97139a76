import type { Db } from "../store/tables.ts";
import { groupBy } from "../support/collections.ts";
import type { Digest } from "./digest.ts";
import { type Hold, resolveHolds } from "./holds.ts";
import type { LinkState } from "./images.ts";
import type { Repository } from "./repositories.ts";
import { type HistoryItem, readHistory } from "./tags.ts";

export interface InventoryImage {
  digest: Digest;
  state: LinkState;
  linkedAt: number;
  trashedAt: number | null;
  subject: Digest | null;
  children: Digest[];
}

/** All that decides what a repository must keep. */
export interface Inventory {
  images: InventoryImage[];
  /** In order of tag, newest first. */
  history: HistoryItem[];
  holds: Hold[];
}

export async function takeInventory(db: Db, repository: Repository, now: number): Promise<Inventory> {
  const links = db.selectFrom("repository_images as link").where("link.repository_id", "=", repository.id);
  const images = await links
    .innerJoin("images", "images.digest", "link.digest")
    .select([
      "link.digest",
      "link.state",
      "link.linked_at as linkedAt",
      "link.trashed_at as trashedAt",
      "images.subject",
    ])
    .execute();
  const children = await links
    .innerJoin("image_parts", "image_parts.image", "link.digest")
    .select(["image_parts.image", "image_parts.part"])
    .where("image_parts.role", "=", "child")
    .execute();
  const childrenOf = groupBy(children, ({ image }) => image);
  return {
    images: images.map((image) => ({
      ...image,
      children: childrenOf.get(image.digest)?.map(({ part }) => part) ?? [],
    })),
    history: await readHistory(db, repository),
    holds: await resolveHolds(db, repository, now),
  };
}
