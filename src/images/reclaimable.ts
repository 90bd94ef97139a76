import type { Db } from "../store/tables.ts";
import { groupBy } from "../support/collections.ts";
import type { Digest } from "./digest.ts";
import type { LinkState } from "./images.ts";

/** The bytes of each image in the store, taken before a prune so that it can say what it will really free. */
export class Footprints {
  readonly #links: { repository_id: number; digest: Digest; state: LinkState; size: number }[];
  readonly #blobsOf: Map<Digest, { part: Digest; size: number }[]>;
  readonly #leased: Digest[];

  private constructor(rows: Awaited<ReturnType<typeof readRows>>) {
    this.#links = rows.links;
    this.#blobsOf = groupBy(rows.parts, ({ image }) => image);
    this.#leased = rows.leases.map(({ digest }) => digest);
  }

  static async read(db: Db, now: number): Promise<Footprints> {
    return new Footprints(await readRows(db, now));
  }

  /**
   * The bytes that go with each removed image. What another image keeps counts for nothing, and what several
   * removed images share counts once. Images in the `staying` states keep their blobs unless they are removed.
   */
  freedBy(removed: Map<number, Set<Digest>>, staying: LinkState[]): Map<Digest, number> {
    const goes = (link: { repository_id: number; digest: Digest }) => removed.get(link.repository_id)?.has(link.digest);
    const counted = new Set(this.#leased);
    const claim = (digest: Digest, manifestSize: number) => {
      if (counted.has(digest)) return 0;
      let bytes = 0;
      for (const { part, size } of [{ part: digest, size: manifestSize }, ...(this.#blobsOf.get(digest) ?? [])]) {
        if (!counted.has(part)) bytes += size;
        counted.add(part);
      }
      return bytes;
    };
    for (const link of this.#links) if (staying.includes(link.state) && !goes(link)) claim(link.digest, link.size);

    const freed = new Map<Digest, number>();
    for (const link of this.#links) {
      if (goes(link) && !freed.has(link.digest)) freed.set(link.digest, claim(link.digest, link.size));
    }
    return freed;
  }
}

async function readRows(db: Db, now: number) {
  return {
    links: await db
      .selectFrom("repository_images as link")
      .innerJoin("images", "images.digest", "link.digest")
      .select(["link.repository_id", "link.digest", "link.state", "images.size"])
      .execute(),
    parts: await db
      .selectFrom("image_parts")
      .innerJoin("blobs", "blobs.digest", "image_parts.part")
      .select(["image_parts.image", "image_parts.part", "blobs.size"])
      .where("image_parts.role", "=", "blob")
      .execute(),
    leases: await db.selectFrom("repository_blobs").select("digest").where("leased_until", ">", now).execute(),
  };
}
