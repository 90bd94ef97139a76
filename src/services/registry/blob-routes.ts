import type { OutgoingHttpHeaders } from "node:http";
import type { Digest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import type { ByteRange } from "#core/store/blob-store";
import { closeIfStalled, type RepositoryExchange, requireDigest, unknown } from "./exchange.ts";
import type { FoundBlob } from "./lookups.ts";

export async function headBlob(exchange: RepositoryExchange): Promise<void> {
  const { registry, response, user } = exchange;
  const blob = await requireBlob(exchange);
  if (!(await registry.leases.renew(user, blob))) throw unknown(exchange, "blob");
  response.writeHead(200, headersOf(blob.digest, blob.size)).end();
}

export async function getBlob(exchange: RepositoryExchange): Promise<void> {
  const { registry, request, response } = exchange;
  const { digest, size } = await requireBlob(exchange);
  const range = parseRange(request.headers.range, size);
  if (range && range.start >= range.end) {
    response.setHeader("content-range", `bytes */${size}`);
    throw new RegistryError("SIZE_INVALID", `the range is outside the blob's ${size} bytes`, 416);
  }
  const { bytes } = registry.blobs;
  const location = bytes.redirectTo && (await bytes.redirectTo(digest));
  if (location) {
    const headers = { location, "docker-content-digest": digest, "cache-control": "no-store", "content-length": 0 };
    return void response.writeHead(307, headers).end();
  }
  const reader = await bytes.open(digest, range);
  if (!reader) {
    registry.log.error({ digest }, "the bytes of a blob are missing");
    throw unknown(exchange, "blob");
  }
  const { start, end } = range ?? { start: 0, end: size };
  if (range) response.setHeader("content-range", `bytes ${start}-${end - 1}/${size}`);
  closeIfStalled(exchange);
  await reader.copyTo(response.writeHead(range ? 206 : 200, headersOf(digest, end - start)), end - start);
  response.end();
}

/** One range of a Range header. HTTP lets a server ignore any other form, and send everything. */
export function parseRange(header: string | undefined, size: number): ByteRange | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header ?? "") ?? [];
  if (first) return { start: Number(first), end: last ? Math.min(Number(last) + 1, size) : size };
  return last ? { start: Math.max(size - Number(last), 0), end: size } : undefined;
}

async function requireBlob(exchange: RepositoryExchange): Promise<FoundBlob> {
  const blob = await exchange.registry.lookups.blob(exchange.key, requireDigest(exchange.target));
  if (!blob) throw unknown(exchange, "blob");
  return blob;
}

export function headersOf(digest: Digest, length: number): OutgoingHttpHeaders {
  return {
    "content-type": "application/octet-stream",
    "content-length": length,
    "docker-content-digest": digest,
    "x-content-type-options": "nosniff",
    "accept-ranges": "bytes",
    etag: `"${digest}"`,
  };
}
