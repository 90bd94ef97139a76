import { createWriteStream } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { blobsOf, parseManifest } from "#core/images/manifest";
import type { OciImage } from "#operations/platform/image";

/** Saves an image as an OCI layout, and gives the name by which skopeo reads it. */
export async function saveLayout(image: OciImage, folder: string): Promise<string> {
  const manifest = parseManifest(image.manifest);
  const blobFile = (digest: string) => join(folder, "blobs", ...digest.split(":"));
  await mkdir(join(folder, "blobs", "sha256"), { recursive: true });
  for (const blob of blobsOf(manifest)) await pipeline(image.openBlob(blob), createWriteStream(blobFile(blob.digest)));
  await writeFile(blobFile(image.digest), image.manifest);
  const manifests = [{ mediaType: manifest.mediaType, digest: image.digest, size: image.manifest.length }];
  await writeFile(join(folder, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
  await writeFile(join(folder, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  return `oci:${folder}`;
}
