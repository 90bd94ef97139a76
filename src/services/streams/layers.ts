import { z } from "zod";
import { describeImage, withChildren } from "#core/images/lookup";
import { blobsOf, type Descriptor } from "#core/images/manifest";
import { readHistory } from "#core/images/tags";
import { apiVersionOf, resourceType } from "#core/kinds/objects";
import type { Db } from "#core/store/tables";
import { fairPace } from "#core/support/fair-queue";
import { notFound } from "#runtime/api/errors";
import type { Call, Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { flowOf } from "#runtime/auth/flows";
import type { Context } from "#runtime/controller/context";
import { API_VERSION, ImageStreams } from "./schemas.ts";
import { openStream } from "./tag-target.ts";

const digests = z.array(z.string()).optional();
const schema = kindSchema("The images in a stream's history, and all that they are made of.", {
  blobs: z.record(z.string(), z.object({ size: z.int(), mediaType: z.string() })),
  images: z.record(
    z.string(),
    z.object({ layers: digests, config: z.string().optional(), manifests: digests, imageMissing: z.boolean() }),
  ),
});

type ImageStreamLayers = z.infer<typeof schema>;
const type = resourceType<ImageStreamLayers>(API_VERSION, "ImageStreamLayers", "imagestreams", "namespaced");

export function layersEndpoint({ store }: Context): Endpoint<ImageStreamLayers> {
  return { type, schema, storage: { get: (call) => readLayers(store.db, call) } };
}

async function readLayers(db: Db, { namespace = "", name, user }: Call): Promise<ImageStreamLayers> {
  const found = await openStream(db, { project: namespace, stream: name });
  if (!found) throw notFound(ImageStreams, name);
  const pace = fairPace(flowOf(user));
  const metadata = { ...found.stream.metadata, managedFields: undefined };
  const layers: ImageStreamLayers = {
    apiVersion: apiVersionOf(type),
    kind: type.kind,
    metadata,
    blobs: {},
    images: {},
  };
  const digestsOf = (parts: Descriptor[] = []) => (parts.length > 0 ? parts.map(({ digest }) => digest) : undefined);

  const tagged = (await readHistory(db, found.repository, undefined, pace)).flatMap(({ digest }) => digest ?? []);
  for (const digest of await withChildren(db, tagged)) {
    await pace();
    const image = await describeImage(db, digest);
    layers.images[digest] = {
      layers: digestsOf(image?.manifest.layers),
      config: image?.manifest.config?.digest,
      manifests: digestsOf(image?.manifest.children),
      imageMissing: !image,
    };
    if (!image) continue;
    layers.blobs[digest] = { size: image.size, mediaType: image.manifest.mediaType };
    for (const { digest, size, mediaType } of blobsOf(image.manifest)) layers.blobs[digest] = { size, mediaType };
  }
  return layers;
}
