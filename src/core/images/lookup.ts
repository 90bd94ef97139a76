import type { Db } from "#core/store/tables";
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

/** The oldest repository in which an image is live. */
export function oldestRepositoryWith(db: Db, digest: Digest): Promise<Repository | undefined> {
  return db
    .selectFrom("repository_images as link")
    .innerJoin("repositories", "repositories.id", "link.repository_id")
    .select(["repositories.id", "project_uid as projectUid", "project", "stream"])
    .where((e) => e.and({ digest, state: "live" }))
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

/** These images, and all that their indexes reach. */
export async function withChildren(db: Db, roots: Iterable<Digest>): Promise<Set<Digest>> {
  const reached = new Set(roots);
  for (const image of reached) {
    const query = db.selectFrom("image_parts").select("part");
    for (const { part } of await query.where((e) => e.and({ image, role: "child" })).execute()) reached.add(part);
  }
  return reached;
}
