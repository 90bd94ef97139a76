import type { Db } from "#core/store/tables";
import { chunks } from "#core/support/collections";
import type { Digest } from "./digest.ts";
import { RegistryError } from "./errors.ts";
import { blobsOf, type Descriptor, type Manifest, mayBeAbsent } from "./manifest.ts";
import { formatRepository, type RepositoryName } from "./registry-names.ts";
import type { Repository } from "./repositories.ts";

/** How deeply indexes may be nested. */
export const MAX_NESTING = 8;

const PER_QUERY = 500;

type Kind = "blob" | "manifest";

/** Refuses a manifest unless this very repository has all that it names, at the sizes that it gives. */
export async function requireParts(db: Db, repository: Repository, manifest: Manifest): Promise<void> {
  const check = ({ digest, size }: Descriptor, kind: Kind, actual: number | undefined) => {
    if (actual === undefined) throw missingPart(repository, kind, digest);
    if (actual !== size)
      throw new RegistryError("MANIFEST_INVALID", `the ${kind} ${digest} has ${actual} bytes, not ${size}`);
  };
  const blobSizes = await sizesOf(blobsOf(manifest), (digests) =>
    db
      .selectFrom("repository_blobs as link")
      .innerJoin("blobs", "blobs.digest", "link.digest")
      .select(["link.digest", "blobs.size"])
      .where((e) => e.and({ repository_id: repository.id, deleted: 0 }))
      .where("link.digest", "in", digests)
      .execute(),
  );
  for (const blob of blobsOf(manifest)) {
    if (blobSizes.has(blob.digest) || !mayBeAbsent(manifest, blob)) check(blob, "blob", blobSizes.get(blob.digest));
  }
  const childSizes = await sizesOf(manifest.children, (digests) =>
    db
      .selectFrom("repository_images as link")
      .innerJoin("images", "images.digest", "link.digest")
      .select(["link.digest", "images.size"])
      .where("link.repository_id", "=", repository.id)
      .where("link.state", "!=", "deleted")
      .where("link.digest", "in", digests)
      .execute(),
  );
  for (const child of manifest.children) check(child, "manifest", childSizes.get(child.digest));
  await requireShallow(db, [...childSizes.keys()]);
}

export function missingPart(repository: RepositoryName, kind: Kind, digest: Digest): RegistryError {
  return new RegistryError("MANIFEST_BLOB_UNKNOWN", `the ${kind} ${digest} is not in ${formatRepository(repository)}`);
}

async function sizesOf(
  parts: Descriptor[],
  read: (digests: Digest[]) => Promise<{ digest: Digest; size: number }[]>,
): Promise<Map<Digest, number>> {
  const sizes = new Map<Digest, number>();
  for (const some of chunks([...new Set(parts.map(({ digest }) => digest))], PER_QUERY)) {
    for (const { digest, size } of await read(some)) sizes.set(digest, size);
  }
  return sizes;
}

async function requireShallow(db: Db, children: Digest[]): Promise<void> {
  for (let depth = 1, level = children; level.length > 0; depth++) {
    if (depth > MAX_NESTING)
      throw new RegistryError("MANIFEST_INVALID", `indexes may be nested at most ${MAX_NESTING} deep`);
    const below = new Set<Digest>();
    for (const some of chunks(level, PER_QUERY)) {
      const query = db.selectFrom("image_parts").select("part").where("role", "=", "child");
      for (const { part } of await query.where("image", "in", some).execute()) below.add(part);
    }
    level = [...below];
  }
}
