import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { lstat, readFile } from "node:fs/promises";
import { join } from "node:path";
import { algorithmOf, type Digest } from "#core/images/digest";
import { MAX_MANIFEST_BYTES, type Manifest, parseManifest } from "#core/images/manifest";
import { unlessMissing } from "#core/support/errors";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { NodeIdentity } from "../addresses.ts";
import { nodeFolder } from "../cluster.ts";

/** The folder of containerd's blobs on each node, by the node's name. */
export type ContentStores = Map<string, string>;

/** A blob's file in one node's content store, whose digest has been verified. */
export interface CachedBlob {
  node: string;
  path: string;
  size: number;
}

export function contentStoresOf(data: DataDirectory, nodes: NodeIdentity[]): ContentStores {
  const blobs = "root/var/lib/containerd/io.containerd.content.v1.content/blobs";
  return new Map(nodes.map((node) => [node.name, join(nodeFolder(data, node), blobs)]));
}

/** Finds a blob on any node. A node's copy can be damaged, so it counts only if it has the right digest. */
export async function findCachedBlob(
  stores: ContentStores,
  digest: Digest,
  maxBytes = Number.POSITIVE_INFINITY,
): Promise<CachedBlob | undefined> {
  for (const [node, folder] of stores) {
    const path = join(folder, ...digest.split(":"));
    const stats = await lstat(path).catch(unlessMissing);
    if (!stats?.isFile() || stats.size > maxBytes) continue;
    const hash = createHash(algorithmOf(digest));
    for await (const piece of createReadStream(path)) hash.update(piece);
    if (digest.endsWith(`:${hash.digest("hex")}`)) return { node, path, size: stats.size };
  }
  return undefined;
}

/** A manifest from any node. Undefined if none has it, or Berth does not read its format, such as Docker's schema 1. */
export async function findCachedManifest(stores: ContentStores, digest: Digest): Promise<Manifest | undefined> {
  const cached = await findCachedBlob(stores, digest, MAX_MANIFEST_BYTES);
  const bytes = cached && (await readFile(cached.path));
  try {
    return bytes && parseManifest(bytes);
  } catch {
    return undefined;
  }
}
