import type { Digest } from "#core/images/digest";
import { pathOf } from "#core/kinds/objects";
import type { ImageSummary, TagReport, TagReview, TagSummary } from "#features/console/schemas";
import type { HoldReport } from "#features/retention/holds/schemas";
import type { StreamName } from "../model/references.ts";
import { hasCode } from "./http.ts";
import { HoldReviews, ImageReviews, ImageStreams, ImageStreamTags, Restores, TagReviews } from "./kinds.ts";
import { ApiReader, write } from "./kube.ts";

const MAX_DIGESTS = 200;
const DELETE_ATTEMPTS = 5;
/** Holds are polled, since no watch reports their changes. */
export const HOLDS_EVERY_MS = 5000;

export function dependOnStream(api: ApiReader, { project, stream }: StreamName): void {
  api.dependOn(ImageStreams, { namespace: project, name: stream });
}

export function readTags(api: ApiReader, of: StreamName, which: Partial<TagReview["spec"]>): Promise<TagReport> {
  dependOnStream(api, of);
  return api.ask(TagReviews, { ...which, namespace: of.project, stream: of.stream });
}

export async function readImages(
  api: ApiReader,
  of: StreamName,
  wanted: (string | undefined)[],
): Promise<Map<string, ImageSummary>> {
  dependOnStream(api, of);
  const digests = [...new Set(wanted)].filter((digest) => digest !== undefined).slice(0, MAX_DIGESTS) as Digest[];
  const { images } = await api.ask(ImageReviews, { namespace: of.project, stream: of.stream, digests });
  return new Map(images.map((image) => [image.digest, image]));
}

/** `reference` is a project/stream, with or without a tag or a digest. */
export async function readHolds(api: ApiReader, reference: string): Promise<HoldReport["holds"]> {
  return (await api.ask(HoldReviews, { reference })).holds;
}

/** Like `oc tag`, but it keeps the tag's annotations and its reference policy. */
export function moveTag({ project, stream }: StreamName, tag: string, digest: string): Promise<unknown> {
  const from = { kind: "ImageStreamImage", name: `${stream}@${digest}`, namespace: null };
  return write("PATCH", pathOf(ImageStreamTags, { namespace: project, name: `${stream}:${tag}` }), {
    tag: { name: tag, from, generation: 0, reference: null, importPolicy: { scheduled: null } },
  });
}

/** Deletes a tag only if it still points where it was shown to. */
export async function deleteTag(of: StreamName, shown: TagSummary): Promise<void> {
  const api = new ApiReader();
  const path = pathOf(ImageStreamTags, { namespace: of.project, name: `${of.stream}:${shown.name}` });
  for (let attempt = 1; ; attempt++) {
    // A tag has its stream's version. That is read first, so any move after the comparison makes a conflict.
    const [stream] = await api.listNames(ImageStreams, { namespace: of.project, name: of.stream });
    const [current] = (await readTags(api, of, { names: [shown.name] })).tags;
    if (!stream || current?.deleted !== false) throw new Error("the tag has been deleted meanwhile");
    if (current.digest !== shown.digest || current.source !== shown.source)
      throw new Error("the tag has moved since this was shown, so it stays");
    try {
      const preconditions = { resourceVersion: stream.metadata?.resourceVersion };
      return void (await write("DELETE", path, { preconditions }));
    } catch (error) {
      if (!hasCode(error, 409) || attempt === DELETE_ATTEMPTS) throw error;
    }
  }
}

export async function restore(reference: string): Promise<void> {
  const { restored } = await new ApiReader().ask(Restores, { reference });
  const lost = restored.flatMap(({ lostTags }) => lostTags);
  if (lost.length > 0)
    throw new Error(`all is restored but the tags whose images have left the trash: ${lost.join(", ")}`);
}
