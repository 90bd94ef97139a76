import { compareText } from "#core/support/collections";
import type { Resource } from "#runtime/api/resource";
import { ago } from "#runtime/api/views";
import { type ImageStream, ImageStreams, imageStreamSchema } from "./schemas.ts";
import type { StreamObjects } from "./stream-objects.ts";

const TAGS_SHOWN = 10;

export function streamResource(storage: StreamObjects): Resource<ImageStream> {
  return {
    type: ImageStreams,
    schema: imageStreamSchema,
    storage,
    shortNames: ["is"],
    categories: ["all"],
    columns: [
      { name: "Image Repository", cell: ({ status }) => status?.publicDockerImageRepository ?? "" },
      { name: "Tags", cell: (stream) => summarize(newestFirst(stream).map(({ tag }) => tag)) },
      { name: "Updated", cell: (stream) => ago(newestFirst(stream)[0]?.created || undefined) },
    ],
  };
}

function newestFirst({ status }: ImageStream): { tag: string; created: string }[] {
  const tags = (status?.tags ?? []).map(({ tag, items }) => ({ tag, created: items?.[0]?.created ?? "" }));
  return tags.sort((a, b) => compareText(b.created, a.created));
}

function summarize(tags: string[]): string {
  const more = tags.length - TAGS_SHOWN;
  return tags.slice(0, TAGS_SHOWN).join(",") + (more > 0 ? ` + ${more} more...` : "");
}
