import { algorithmOf, DIGEST_ALGORITHMS, type Digest, type DigestAlgorithm, isDigest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import { uploadCheck } from "#core/images/storage-quota";
import { authorizeRepository, parseRepositoryName } from "./access.ts";
import { closeIfStalled, locationIn, type RepositoryExchange, requireDigest } from "./exchange.ts";
import type { Chunk } from "./uploads.ts";

export async function startUpload(exchange: RepositoryExchange): Promise<void> {
  const { key, query } = exchange;
  const { uploads } = exchange.registry;
  const mount = query.get("mount");
  if (mount && isDigest(mount) && (await mountBlob(exchange, mount))) return replyCreated(exchange, mount);

  if (!query.has("digest")) return replyProgress(exchange, 202, await uploads.start(key, algorithmAsked(query)), 0);
  const [digest, chunk] = [requireDigest(query.get("digest")), chunkOf(exchange)];
  const id = await uploads.start(key, algorithmOf(digest));
  await uploads.finish(key, id, chunk, digest).catch(async (error: unknown) => {
    // The client never learns this upload's id, so it cannot resume.
    await uploads.cancel(key, id).catch(() => undefined);
    throw error;
  });
  replyCreated(exchange, digest);
}

export async function uploadStatus(exchange: RepositoryExchange): Promise<void> {
  const { registry, key, target } = exchange;
  replyProgress(exchange, 204, target, await registry.uploads.size(key, target));
}

export async function uploadChunk(exchange: RepositoryExchange): Promise<void> {
  const { registry, key, target } = exchange;
  replyProgress(exchange, 202, target, await registry.uploads.append(key, target, chunkOf(exchange)));
}

export async function finishUpload(exchange: RepositoryExchange): Promise<void> {
  const { registry, key, target, query } = exchange;
  const digest = requireDigest(query.get("digest"));
  await registry.uploads.finish(key, target, chunkOf(exchange), digest);
  replyCreated(exchange, digest);
}

export async function cancelUpload({ registry, key, target, response }: RepositoryExchange): Promise<void> {
  await registry.uploads.cancel(key, target);
  response.writeHead(204).end();
}

/** Tries a cross-repository mount. Any failure becomes an ordinary upload, and so reveals nothing. */
async function mountBlob({ registry, user, key, query }: RepositoryExchange, digest: Digest): Promise<boolean> {
  try {
    const sourceKey = await authorizeRepository(registry, user, parseRepositoryName(query.get("from") ?? ""), "pull");
    const blob = await registry.lookups.blob(sourceKey, digest);
    return blob !== undefined && (await registry.leases.grant(blob, key));
  } catch (error) {
    if (error instanceof RegistryError) return false;
    throw error;
  }
}

function algorithmAsked(query: URLSearchParams): DigestAlgorithm {
  const asked = query.get("digest-algorithm") ?? "sha256";
  const algorithm = DIGEST_ALGORITHMS.find((known) => known === asked);
  if (!algorithm) throw new RegistryError("DIGEST_INVALID", `the algorithm must be sha256 or sha512, not "${asked}"`);
  return algorithm;
}

function chunkOf(exchange: RepositoryExchange): Chunk {
  const { registry, request, response, key } = exchange;
  const checkSize = uploadCheck(registry.store, key);
  closeIfStalled(exchange);
  // Verifying and storing a large blob may take longer than a client may stall.
  request.once("end", () => response.headersSent || request.socket.setTimeout(0));
  // A failed write must leave the connection open, to carry the error.
  const content = request.iterator({ destroyOnReturn: false });
  const { "content-range": range, "content-length": length } = request.headers;
  if (range === undefined) return { content, checkSize };
  const [, first, last] = /^(?:bytes[ =])?(\d+)-(\d+)(?:\/.*)?$/.exec(range) ?? [];
  if (first === undefined || Number(last) < Number(first)) {
    throw new RegistryError("BLOB_UPLOAD_INVALID", `"${range}" is not a range such as 0-1023`, 416);
  }
  if (length !== undefined && Number(length) !== Number(last) - Number(first) + 1) {
    throw new RegistryError("SIZE_INVALID", `the range ${range} does not cover ${length} bytes`, 416);
  }
  return { content, checkSize, offset: Number(first) };
}

function replyProgress(exchange: RepositoryExchange, status: number, id: string, size: number): void {
  const location = locationIn(exchange, `blobs/uploads/${encodeURIComponent(id)}`);
  const headers = { location, range: `0-${Math.max(size - 1, 0)}`, "docker-upload-uuid": id, "content-length": 0 };
  exchange.response.writeHead(status, headers).end();
}

function replyCreated(exchange: RepositoryExchange, digest: Digest): void {
  const headers = {
    location: locationIn(exchange, `blobs/${digest}`),
    "docker-content-digest": digest,
    "content-length": 0,
  };
  exchange.response.writeHead(201, headers).end();
}
