import { findByPrefix } from "#core/images/lookup";
import { parseStreamImage } from "#core/kinds/stream-names";
import { badRequest, notFound } from "#runtime/api/errors";
import type { Call, Resource } from "#runtime/api/resource";
import { ago } from "#runtime/api/views";
import type { Context } from "#runtime/controller/context";
import { readImage } from "./images.ts";
import { type ImageStreamImage, ImageStreamImages, imageStreamImageSchema } from "./schemas.ts";
import { openStream, sourceOf } from "./tag-target.ts";

export function streamImageResource({ store, names }: Context): Resource<ImageStreamImage> {
  function get({ namespace, name }: Call): Promise<ImageStreamImage> {
    const { stream: streamName, digest: prefix } = parseStreamImage(name);
    if (!streamName || !prefix) throw badRequest(`"${name}" is not of the form stream@digest`);
    return store.read(async (db) => {
      const found = await openStream(db, { project: namespace ?? "", stream: streamName });
      const digest = found && (await findByPrefix(db, found.repository, prefix));
      if (!digest) throw notFound(ImageStreamImages, name);
      const reference = (await sourceOf(db, found, digest)) ?? names.pullSpec(found.repository, digest);
      const image = await readImage(db, digest, reference);
      const { creationTimestamp, resourceVersion } = image.metadata ?? {};
      const metadata = { namespace, name: `${streamName}@${digest}`, creationTimestamp, resourceVersion };
      return { apiVersion: "image.openshift.io/v1", kind: ImageStreamImages.kind, metadata, image };
    });
  }

  return {
    type: ImageStreamImages,
    schema: imageStreamImageSchema,
    storage: { get },
    shortNames: ["isimage"],
    columns: [
      { name: "Updated", cell: ({ metadata }) => ago(metadata?.creationTimestamp) },
      { name: "Image Reference", wide: true, cell: ({ image }) => image?.dockerImageReference ?? "" },
      { name: "Image Name", wide: true, cell: ({ image }) => image?.metadata?.name ?? "" },
    ],
  };
}
