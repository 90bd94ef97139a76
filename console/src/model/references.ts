import { parseStreamTag, type StreamTag } from "#core/kinds/stream-names";
/** Names an image stream. */
export interface StreamName {
  project: string;
  stream: string;
}

/** Names an image in a stream. */
export interface StreamImage {
  stream: StreamName;
  digest: string;
}

export function formatStream({ project, stream }: StreamName): string {
  return `${project}/${stream}`;
}

export function parseStream(repository: string): StreamName {
  const [project = "", stream = ""] = repository.split("/");
  return { project, stream };
}

export function isSameStream(a: StreamName | undefined, b: StreamName): boolean {
  return a?.project === b.project && a.stream === b.stream;
}

/** A digest shortened to as many characters as `berth` prints. */
export function shortHex(digest: string): string {
  return digest.replace(/^\w+:/, "").slice(0, 12);
}

export function digestIn(image: string | undefined): string | undefined {
  return /@(sha\d+:[a-f0-9]+)$/.exec(image ?? "")?.[1];
}

/** The stream that an image's name would mean, if its registry were Berth's. */
export function streamIn(image: string | undefined): (StreamName & { tag?: string }) | undefined {
  const [, project, stream, tag, digest] = /^[^/]+\/([^/]+)\/([^/:@]+)(?::([^@/]+))?(@.+)?$/.exec(image ?? "") ?? [];
  return project && stream ? { project, stream, tag: digest ? undefined : (tag ?? "latest") } : undefined;
}

/** The tag that a trigger or a build's output names. */
export function referencedTag(
  reference: { kind?: string; namespace?: string; name?: string } | undefined,
  ownProject: string | undefined,
): StreamTag | undefined {
  if (typeof reference?.name !== "string" || (reference.kind ?? "ImageStreamTag") !== "ImageStreamTag")
    return undefined;
  return { project: String(reference.namespace || ownProject), ...parseStreamTag(reference.name) };
}
