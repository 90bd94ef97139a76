import { isDigest } from "#core/images/digest";
import { isLocal, type SpecTag } from "#core/images/streams";
import { apiVersionOf } from "#core/kinds/objects";
import type { Db } from "#core/store/tables";
import { readImage } from "./images.ts";
import {
  type Image,
  type ImageStream,
  type ImageStreamTag,
  ImageStreamTags,
  type ImageTag,
  ImageTags,
  type StatusTag,
} from "./schemas.ts";
import { specTagsByName } from "./spec-tags.ts";

/** One tag of a stream. It may be in the spec, in the status, in both or in neither. */
export interface Tag {
  stream: ImageStream;
  name: string;
  spec?: SpecTag;
  status?: StatusTag;
  /** The current image, under the name by which it is pulled. */
  image?: Image;
}

/** Every tag of the spec or the status. Its image has only a name and a reference; `readTag` gives the rest. */
export function tagsOf(stream: ImageStream): Tag[] {
  const specs = specTagsByName(stream);
  const statuses = new Map(stream.status?.tags?.map((status) => [status.tag, status]));
  return [...new Set([...specs.keys(), ...statuses.keys()])].map((name) => {
    const [spec, status] = [specs.get(name), statuses.get(name)];
    const item = status?.items?.[0];
    const local = item?.image && isLocal(spec) && `${stream.status?.dockerImageRepository}@${item.image}`;
    const image = item && { metadata: { name: item.image }, dockerImageReference: local || item.dockerImageReference };
    return { stream, name, spec, status, image };
  });
}

/** One tag of a stream, with its full Image. */
export async function readTag(db: Db, stream: ImageStream, name: string): Promise<Tag> {
  const tag = tagsOf(stream).find((one) => one.name === name) ?? { stream, name };
  const { metadata: { name: digest = "" } = {}, dockerImageReference = "" } = tag.image ?? {};
  return isDigest(digest) ? { ...tag, image: await readImage(db, digest, dockerImageReference) } : tag;
}

export function asStreamTag(tag: Tag): ImageStreamTag {
  const { stream, spec, status, image } = tag;
  return {
    apiVersion: apiVersionOf(ImageStreamTags),
    kind: ImageStreamTags.kind,
    metadata: { ...metadataOf(tag), annotations: spec?.annotations },
    tag: spec,
    generation: status?.items?.[0]?.generation ?? spec?.generation ?? 0,
    lookupPolicy: stream.spec?.lookupPolicy,
    conditions: status?.conditions,
    image: image && withAnnotations(image, spec?.annotations),
  };
}

export function asImageTag(tag: Tag): ImageTag {
  const { spec, status, image } = tag;
  return { apiVersion: apiVersionOf(ImageTags), kind: ImageTags.kind, metadata: metadataOf(tag), spec, status, image };
}

/** `oc describe` and `oc new-app` look for a tag's annotations on its image. */
function withAnnotations(image: Image, annotations: SpecTag["annotations"]): Image {
  if (!annotations) return image;
  return { ...image, metadata: { ...image.metadata, annotations: { ...image.metadata?.annotations, ...annotations } } };
}

function metadataOf({ stream, name, status }: Tag) {
  const { namespace, uid, resourceVersion, labels } = stream.metadata ?? {};
  const creationTimestamp = status?.items?.[0]?.created ?? stream.metadata?.creationTimestamp;
  return { namespace, name: `${stream.metadata?.name}:${name}`, uid, resourceVersion, creationTimestamp, labels };
}
