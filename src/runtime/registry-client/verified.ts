import { createHash } from "node:crypto";
import { algorithmOf, type Digest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";

/** The digest and size that a blob's content must match. */
export interface BlobIdentity {
  readonly digest: Digest;
  readonly size: number;
}

/** Passes content through and checks its size and digest. On a mismatch it throws before the last chunk. */
export async function* verified(
  content: AsyncIterable<Buffer>,
  { digest, size }: BlobIdentity,
): AsyncGenerator<Buffer> {
  const hash = createHash(algorithmOf(digest));
  let received = 0;
  let last: Buffer | undefined;
  for await (const chunk of content) {
    received += chunk.length;
    if (received > size) throw new RegistryError("SIZE_INVALID", `${digest} is longer than its ${size} bytes`);
    hash.update(chunk);
    if (received < size) yield chunk;
    else last ??= chunk;
  }
  if (received < size) throw new RegistryError("SIZE_INVALID", `${digest} ended after ${received} of ${size} bytes`);
  const actual = `${algorithmOf(digest)}:${hash.digest("hex")}`;
  if (actual !== digest) throw new RegistryError("DIGEST_INVALID", `asked for ${digest}, but received ${actual}`);
  if (last) yield last;
}
