import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Digest, digestOf } from "#core/images/digest";
import { blobsOf, parseManifest } from "#core/images/manifest";
import { BUFFER_BYTES } from "#core/store/file-transfer";
import { hasCode } from "#core/support/errors";
import type { RegistryClient } from "#runtime/registry-client/client";
import type { BlobIdentity } from "#runtime/registry-client/verified";

/** An image for one platform, wherever its content is. */
export interface OciImage {
  readonly digest: Digest;
  readonly manifest: Buffer;
  openBlob(blob: BlobIdentity): Readable;
}

/** The machine's architecture, as images spell it. */
export const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

const MANIFEST = "manifest.json";

/** Pushes an image. Blobs that the repository `sibling` has are mounted from there, and not uploaded again. */
export async function pushImage(
  client: RegistryClient,
  repository: string,
  tag: string,
  image: OciImage,
  sibling?: string,
): Promise<void> {
  const manifest = parseManifest(image.manifest);
  for (const blob of blobsOf(manifest)) {
    if (!(await client.hasBlob(repository, blob.digest)))
      await client.putBlob(repository, blob, () => image.openBlob(blob), sibling);
  }
  await client.putManifest(repository, tag, manifest.mediaType, image.manifest);
}

/** The image kept in `folder`. The first time, it is made and saved there, whole or not at all. */
export async function loadOrSaveImage(folder: string, make: () => Promise<OciImage>): Promise<OciImage> {
  const manifest = await readFile(join(folder, MANIFEST)).catch(async (error: unknown) => {
    if (!hasCode(error, "ENOENT")) throw error;
    await save(await make(), folder);
    return readFile(join(folder, MANIFEST));
  });
  const openBlob = ({ digest }: BlobIdentity) =>
    createReadStream(blobFile(folder, digest), { highWaterMark: BUFFER_BYTES });
  return { digest: digestOf(manifest), manifest, openBlob };
}

async function save(image: OciImage, folder: string): Promise<void> {
  const draft = `${folder}.${randomUUID()}.tmp`;
  await mkdir(draft, { recursive: true });
  try {
    for (const blob of blobsOf(parseManifest(image.manifest))) {
      await pipeline(image.openBlob(blob), createWriteStream(blobFile(draft, blob.digest), { flush: true }));
    }
    await writeFile(join(draft, MANIFEST), image.manifest, { flush: true });
    await rename(draft, folder);
  } catch (error) {
    // Another process may have saved it first.
    if (!hasCode(error, "ENOTEMPTY", "EEXIST")) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

function blobFile(folder: string, digest: Digest): string {
  return join(folder, digest.replace(":", "-"));
}
