import type { OutgoingHttpHeaders } from "node:http";
import { findBlob, LEASE_MS, leaseBlob } from "../images/blobs.ts";
import type { Digest } from "../images/digest.ts";
import { RegistryError } from "../images/errors.ts";
import { findRepository } from "../images/repositories.ts";
import type { ByteRange } from "../store/blob-store.ts";
import { layersAction } from "./access.ts";
import { type RepositoryExchange, requireDigest, unknown } from "./exchange.ts";

/** A pusher who hears that a blob is there will not send it, so it must stay until the manifest comes. */
export async function headBlob(exchange: RepositoryExchange): Promise<void> {
  const { registry, response, user, key } = exchange;
  const { store, authority } = registry;
  const { repository, digest, size, leasedUntil } = await requireBlob(exchange);
  if (leasedUntil < store.now() + LEASE_MS / 2 && (await authority.allows(user, layersAction(key, "push")))) {
    if (!(await store.write((tx) => leaseBlob(tx, repository, key, digest)))) throw unknown(exchange, "blob");
  }
  response.writeHead(200, headersOf(digest, size)).end();
}

export async function getBlob(exchange: RepositoryExchange): Promise<void> {
  const { registry, request, response } = exchange;
  const { digest, size } = await requireBlob(exchange);
  const range = parseRange(request.headers.range, size);
  if (range && range.start >= range.end) {
    response.setHeader("content-range", `bytes */${size}`);
    throw new RegistryError("SIZE_INVALID", `the range is outside the blob's ${size} bytes`, 416);
  }
  const reader = await registry.blobs.bytes.open(digest);
  if (!reader) {
    registry.log.error({ digest }, "the bytes of a blob are missing");
    throw unknown(exchange, "blob");
  }
  const { start, end } = range ?? { start: 0, end: size };
  if (range) response.setHeader("content-range", `bytes ${start}-${end - 1}/${size}`);
  await reader.copyTo(response.writeHead(range ? 206 : 200, headersOf(digest, end - start)), { start, end });
  response.end();
}

/** One range of a Range header. HTTP lets a server ignore any other form, and send everything. */
export function parseRange(header: string | undefined, size: number): ByteRange | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header ?? "") ?? [];
  if (first) return { start: Number(first), end: last ? Math.min(Number(last) + 1, size) : size };
  return last ? { start: Math.max(size - Number(last), 0), end: size } : undefined;
}

async function requireBlob(exchange: RepositoryExchange) {
  const { db } = exchange.registry.store;
  const digest = requireDigest(exchange.target);
  const repository = await findRepository(db, exchange.key);
  const blob = repository && (await findBlob(db, repository, digest));
  if (!blob) throw unknown(exchange, "blob");
  return { ...blob, repository, digest };
}

function headersOf(digest: Digest, length: number): OutgoingHttpHeaders {
  return {
    "content-type": "application/octet-stream",
    "content-length": length,
    "docker-content-digest": digest,
    "accept-ranges": "bytes",
    etag: `"${digest}"`,
  };
}
