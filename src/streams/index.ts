import type { Context } from "../api/context.ts";
import type { Resource } from "../api/resource.ts";
import { imageResource } from "./images.ts";
import { type StreamObjects, streamResource } from "./imagestreams.ts";
import { streamImageResource } from "./isimages.ts";
import { StreamTags, tagResource } from "./istags.ts";

/** The resources of image.openshift.io. */
export function imageApi(context: Context, streams: StreamObjects): Resource[] {
  return [
    imageResource(context),
    streamResource(streams),
    streamImageResource(context),
    tagResource(new StreamTags(context, streams)),
  ];
}
