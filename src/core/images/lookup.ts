import type { Db } from "#core/store/tables";
import { append } from "#core/support/collections";
import { inBatches } from "#core/support/pace";
import { LIKE_A_COPY } from "./copies.ts";
import type { Digest } from "./digest.ts";
import type { ImageDetails } from "./image-details.ts";
import { type Manifest, parseManifest } from "./manifest.ts";
import type { Repository } from "./repositories.ts";

/** A stored image's parsed manifest and config. */
export interface ImageDescription {
  digest: Digest;
  /** The size of the manifest alone. */
  size: number;
  manifest: Manifest;
  details?: ImageDetails;
}

export async function describeImage(db: Db, digest: Digest): Promise<ImageDescription | undefined> {
  const row = await db.selectFrom("images").selectAll().where("digest", "=", digest).executeTakeFirst();
  if (!row) return undefined;
  return {
    digest,
    size: row.size,
    manifest: parseManifest(row.manifest, row.media_type),
    details: JSON.parse(row.details ?? "{}"),
  };
}

/** The oldest repository in which an image is live, other than as a kept copy. */
export function oldestRepositoryWith(db: Db, digest: Digest): Promise<Repository | undefined> {
  return db
    .selectFrom("repository_images as link")
    .innerJoin("repositories", "repositories.id", "link.repository_id")
    .select(["repositories.id", "project_uid as projectUid", "project", "stream"])
    .where((e) => e.and({ digest, state: "live" }))
    .where("stream", "not like", LIKE_A_COPY)
    .orderBy("repositories.id")
    .limit(1)
    .executeTakeFirst();
}

/** The one live image of a repository whose digest has this prefix, with or without its algorithm. */
export async function findByPrefix(db: Db, { id }: Repository, prefix: string): Promise<Digest | undefined> {
  const start = prefix.includes(":") ? prefix : `sha256:${prefix}`;
  if (!/^sha\d+:[a-f0-9]+$/.test(start)) return undefined;
  const matches = await db
    .selectFrom("repository_images")
    .select("digest")
    .where((e) => e.and({ repository_id: id, state: "live" }))
    .where((e) => e.between("digest", start as Digest, `${start}g` as Digest))
    .limit(2)
    .execute();
  return matches.length === 1 ? matches[0]?.digest : undefined;
}

/** The children of each of these images, and of all that they reach. An image that is no index has none. */
export async function readChildren(db: Db, roots: Iterable<Digest>): Promise<Map<Digest, Digest[]>> {
  const parts = db.selectFrom("image_parts").select(["image", "part"]).where("role", "=", "child");
  const children = new Map<Digest, Digest[]>();
  for (let level = new Set(roots); level.size > 0; ) {
    for (const digest of level) children.set(digest, []);
    const found = await inBatches(level, (some) => parts.where("image", "in", some).execute());
    for (const { image, part } of found) append(children, image, part);
    level = new Set(found.map(({ part }) => part).filter((part) => !children.has(part)));
  }
  return children;
}

/** These images, and all that their indexes reach. */
export async function withChildren(db: Db, roots: Iterable<Digest>): Promise<Set<Digest>> {
  return new Set((await readChildren(db, roots)).keys());
}
