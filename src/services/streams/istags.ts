import type { Resource } from "#runtime/api/resource";
import { ago } from "#runtime/api/views";
import type { Context } from "#runtime/controller/context";
import type { StreamObjects } from "./imagestreams.ts";
import { type ImageStreamTag, ImageStreamTags, imageStreamTagSchema } from "./schemas.ts";
import { type TagKind, TagStorage } from "./tag-storage.ts";
import { asStreamTag } from "./tag-views.ts";

const KIND: TagKind<ImageStreamTag> = {
  type: ImageStreamTags,
  exists: ({ image }) => image !== undefined,
  view: asStreamTag,
  specOf: ({ tag, metadata }, current) => ({
    ...(tag ?? current.spec),
    annotations: metadata?.resourceVersion ? metadata.annotations : (metadata?.annotations ?? tag?.annotations),
  }),
};

/** ImageStreamTags: each tag that has an image. */
export class StreamTags extends TagStorage<ImageStreamTag> {
  constructor(context: Context, streams: StreamObjects) {
    super(KIND, context, streams);
  }
}

export function tagResource(storage: StreamTags): Resource<ImageStreamTag> {
  return {
    type: ImageStreamTags,
    schema: imageStreamTagSchema,
    storage,
    shortNames: ["istag"],
    columns: [
      { name: "Image Reference", cell: ({ image }) => image?.dockerImageReference ?? "" },
      { name: "Updated", cell: ({ metadata }) => ago(metadata?.creationTimestamp) },
      { name: "Image Name", wide: true, cell: ({ image }) => image?.metadata?.name ?? "" },
    ],
  };
}
