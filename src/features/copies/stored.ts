import type { Digest } from "#core/images/digest";
import { findImage } from "#core/images/images";
import { type Descriptor, type Manifest, neededBlobsOf, parseManifest } from "#core/images/manifest";
import type { Repository } from "#core/images/repositories";
import type { BlobStore } from "#core/store/blob-store";
import type { Db } from "#core/store/tables";

/** How BuildKit says which image of an index an attestation is about. */
const ATTESTS = "vnd.docker.reference.digest";

/** The children of an index that nodes of these platforms, such as `linux/amd64`, may pull, with their attestations. */
export function childrenFor({ children }: Manifest, platforms: readonly string[]): Descriptor[] {
  const runnable = children.filter(
    ({ platform }) => !platform || platforms.includes(`${platform.os}/${platform.architecture}`),
  );
  const attestations = children.filter((child) =>
    runnable.some(({ digest }) => child.annotations?.[ATTESTS] === digest),
  );
  return [...new Set([...runnable, ...attestations])];
}

/** The manifests of a copy, which may be in the trash. Undefined unless it is there for all of these platforms. */
export async function storedManifests(
  db: Db,
  repository: Repository | undefined,
  root: Digest,
  platforms: readonly string[],
): Promise<Map<Digest, Manifest> | undefined> {
  const manifests = new Map<Digest, Manifest>();
  const reached = new Set([root]);
  for (const digest of reached) {
    const image = repository && (await findImage(db, repository, digest));
    if (!image || image.state === "deleted") return undefined;
    const manifest = parseManifest(image.bytes, image.mediaType);
    manifests.set(digest, manifest);
    for (const child of childrenFor(manifest, platforms)) reached.add(child.digest);
  }
  return manifests;
}

/** Whether the blob store has lost some of what these manifests need. */
export async function hasLostBlobs(bytes: BlobStore, manifests: Map<Digest, Manifest> | undefined): Promise<boolean> {
  for (const { digest, size } of [...(manifests?.values() ?? [])].flatMap(neededBlobsOf))
    if ((await bytes.size(digest)) !== size) return true;
  return false;
}
