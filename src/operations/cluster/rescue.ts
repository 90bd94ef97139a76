import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { type Digest, digestsOf } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import { type Purge, readPurges } from "#core/images/history";
import { blobsOf, MAX_MANIFEST_BYTES, neededBlobsOf, parseManifest } from "#core/images/manifest";
import { isStored } from "#core/images/purge";
import type { Db } from "#core/store/tables";
import type { RegistryClient } from "#runtime/registry-client/client";
import { type CachedBlob, type ContentStores, findCachedBlob, findCachedManifest } from "./node/content-store.ts";

/** What a repository has lost: some blobs of an image, or else the image itself, and perhaps its tag. */
export interface LostImage {
  repository: string;
  digest: Digest;
  tag?: string;
  blobs?: Digest[];
}

/** The outcome of rescuing one image. It is whole again if nothing is `missing` or `destroyed`. */
export interface RescueResult {
  /** The nodes that something was taken from. */
  nodes: string[];
  /** The manifests and blobs that neither the registry nor any node has. With none, the image is whole again. */
  missing: Digest[];
  /** The image, or a part of it, that was destroyed on purpose. Nothing was pushed then. */
  destroyed?: Purge;
}

/** The registry that a rescue pushes to, and the nodes' content stores that it reads. */
export interface RescueDependencies {
  registry: RegistryClient;
  /** The registry's tables, whose history says what was destroyed. */
  db: Db;
  stores: ContentStores;
}

/** Pushes what was lost from the nodes' caches, which need not be running. Each part may come from another node. */
export async function rescue({ registry, db, stores }: RescueDependencies, lost: LostImage): Promise<RescueResult> {
  const { repository } = lost;
  const nodes = new Set<string>();
  const missing = new Set<Digest>();

  async function take(digest: Digest, maxBytes?: number): Promise<CachedBlob | undefined> {
    const cached = await findCachedBlob(stores, digest, maxBytes);
    if (cached) nodes.add(cached.node);
    return cached;
  }

  async function putBlob(digest: Digest): Promise<void> {
    const cached = await take(digest);
    if (cached) await registry.putBlob(repository, { digest, size: cached.size }, () => createReadStream(cached.path));
    else missing.add(digest);
  }

  async function readManifest(digest: Digest): Promise<Buffer | undefined> {
    const cached = await take(digest, MAX_MANIFEST_BYTES);
    if (cached) return readFile(cached.path);
    const kept = await registry.getManifest(repository, digest).catch((error: unknown) => {
      if (!(error instanceof RegistryError && error.status === 404)) throw error;
    });
    return kept?.bytes;
  }

  async function putImage(digest: Digest, tag?: string): Promise<void> {
    const bytes = await readManifest(digest);
    if (!bytes) return void missing.add(digest);
    const manifest = parseManifest(bytes);
    for (const child of manifest.children) await putImage(child.digest);
    for (const blob of neededBlobsOf(manifest))
      if (!(await registry.hasBlob(repository, blob.digest))) await putBlob(blob.digest);
    if (missing.size === 0) await registry.putManifest(repository, tag ?? digest, manifest.mediaType, bytes);
  }

  const destroyed = await findDestroyed(db, stores, lost.blobs ?? (await cachedPartsOf(stores, lost.digest)));
  if (destroyed) return { nodes: [], missing: [], destroyed };
  // The registry's tables still list such blobs, so asking it would not show that they are lost.
  if (lost.blobs) for (const digest of lost.blobs) await putBlob(digest);
  else await putImage(lost.digest, lost.tag);
  return { nodes: [...nodes], missing: [...missing] };
}

/** An image's own digest, and those of all that it reaches through the manifests that nodes have. */
async function cachedPartsOf(stores: ContentStores, digest: Digest): Promise<Digest[]> {
  const manifest = await findCachedManifest(stores, digest);
  const parts = [digest, ...(manifest ? digestsOf(blobsOf(manifest)) : [])];
  for (const child of manifest?.children ?? []) parts.push(...(await cachedPartsOf(stores, child.digest)));
  return parts;
}

/** The first of `parts` that belonged to a destroyed image, and that no image in the registry has now. */
async function findDestroyed(db: Db, stores: ContentStores, parts: Digest[]): Promise<Purge | undefined> {
  const purges = new Map<Digest, Purge>();
  for (const purge of await readPurges(db)) {
    purges.set(purge.digest, purge);
    // Stores of format 5 recorded only the manifests, whose layers a node's copy can still name.
    const manifest = purge.isManifest && (await findCachedManifest(stores, purge.digest));
    for (const { digest } of manifest ? blobsOf(manifest) : [])
      purges.set(digest, { ...purge, digest, isManifest: false });
  }
  for (const digest of parts) if (purges.has(digest) && !(await isStored(db, digest))) return purges.get(digest);
  return undefined;
}
