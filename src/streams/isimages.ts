import type { Context } from "../api/context.ts";
import { badRequest, notFound } from "../api/errors.ts";
import type { Call, Resource } from "../api/resource.ts";
import { ago } from "../api/views.ts";
import { findByPrefix } from "../images/lookup.ts";
import { repositoryOfStream } from "../images/repositories.ts";
import { streamTable } from "../images/streams.ts";
import { readImage } from "./images.ts";
import { type ImageStreamImage, ImageStreamImages, imageStreamImageSchema } from "./schemas.ts";
import { nameOf } from "./spec-tags.ts";

export function streamImageResource({ store, names }: Context): Resource<ImageStreamImage> {
  function get({ namespace, name }: Call): Promise<ImageStreamImage> {
    const [streamName, prefix, extra] = name.split("@");
    if (!streamName || !prefix || extra !== undefined) throw badRequest(`"${name}" is not of the form stream@digest`);
    return store.read(async (db) => {
      const stream = await streamTable.get(db, { namespace, name: streamName });
      const repository = stream && (await repositoryOfStream(db, nameOf(stream)));
      const digest = repository && (await findByPrefix(db, repository, prefix));
      if (!digest) throw notFound(ImageStreamImages, name);
      const image = await readImage(db, digest, names.pullSpec(repository, digest));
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
