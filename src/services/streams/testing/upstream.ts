import { buffer } from "node:stream/consumers";
import { type Digest, digestOf } from "#core/images/digest";
import { blobsOf, MediaType, parseManifest } from "#core/images/manifest";
import type { OciImage } from "#operations/platform/image";
import type { MockRegistry } from "#runtime/registry-client/testing/mock-registry";

/** Puts a manifest in a mock under `repository:tag`, and none of what it names. */
export function publishManifest(registry: MockRegistry, name: string, manifest: Buffer): Digest {
  const [repository, tag = "latest"] = name.split(":");
  for (const reference of [tag, digestOf(manifest)])
    registry.content.set(`/v2/${repository}/manifests/${reference}`, manifest);
  return digestOf(manifest);
}

export async function publish(registry: MockRegistry, name: string, image: OciImage): Promise<Digest> {
  for (const blob of blobsOf(parseManifest(image.manifest))) {
    registry.content.set(`/v2/${name.split(":")[0]}/blobs/${blob.digest}`, await buffer(image.openBlob(blob)));
  }
  return publishManifest(registry, name, image.manifest);
}

/** Publishes an index with one Linux image for each architecture. */
export async function publishIndex(
  registry: MockRegistry,
  name: string,
  images: Record<string, OciImage>,
): Promise<Digest> {
  const manifests = [];
  for (const [architecture, image] of Object.entries(images)) {
    const digest = await publish(registry, name, image);
    manifests.push({
      mediaType: MediaType.ociManifest,
      digest,
      size: image.manifest.length,
      platform: { os: "linux", architecture },
    });
  }
  return publishManifest(
    registry,
    name,
    Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests })),
  );
}

export function layerOf(image: OciImage) {
  const [layer] = parseManifest(image.manifest).layers;
  if (!layer) throw new Error("the image has no layer");
  return layer;
}
