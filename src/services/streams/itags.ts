import { conditionOf } from "#core/kinds/conditions";
import type { Resource } from "#runtime/api/resource";
import { ago } from "#runtime/api/views";
import type { Context } from "#runtime/controller/context";
import { type ImageTag, ImageTags, imageTagSchema } from "./schemas.ts";
import type { StreamObjects } from "./stream-objects.ts";
import { type TagKind, tagStorage } from "./tag-storage.ts";
import { asImageTag } from "./tag-views.ts";

const KIND: TagKind<ImageTag> = {
  type: ImageTags,
  hasHistory: true,
  exists: ({ spec, status }) => Boolean(spec || status),
  view: asImageTag,
  specOf: ({ spec }) => spec,
};

/** ImageTags: each tag with its spec and its history, whether or not it has an image yet. */
export function imageTagResource(context: Context, streams: StreamObjects): Resource<ImageTag> {
  return {
    type: ImageTags,
    schema: imageTagSchema,
    storage: tagStorage(KIND, context, streams),
    shortNames: ["itag"],
    columns: [
      { name: "Spec", cell: describeSpec },
      { name: "Status", cell: describeStatus },
      { name: "History", cell: ({ status }) => status?.items?.length ?? 0 },
      { name: "Updated", cell: ({ status }) => ago(status?.items?.[0]?.created) },
    ],
  };
}

function describeSpec({ spec }: ImageTag): string {
  if (!spec?.from) return "Push";
  if (spec.from.kind === "ImageStreamTag") return "Track";
  if (spec.reference) return "Ref";
  return spec.importPolicy?.scheduled ? "Scheduled" : "Tag";
}

function describeStatus({ status }: ImageTag): string {
  const failure = conditionOf({ status }, "ImportSuccess");
  if (failure) return `ImportFailed (${failure.reason})`;
  const item = status?.items?.[0];
  if (!item) return "Importing";
  return item.image ? `image/${item.image}` : item.dockerImageReference;
}
