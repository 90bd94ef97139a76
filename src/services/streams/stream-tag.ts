import type { ObjectReference } from "kubernetes-types/core/v1.js";
import { isPathComponent, isTag } from "#core/images/reference";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";

export interface StreamTag extends RepositoryName {
  readonly tag: string;
}

export function parseStreamTag(name = ""): { stream: string; tag: string } | undefined {
  const [stream = "", tag = "latest", extra] = name.split(":");
  return isPathComponent(stream) && isTag(tag) && extra === undefined ? { stream, tag } : undefined;
}

/** The tag that a valid reference to an ImageStreamTag means, to an object in `namespace`. */
export function streamTagOf(reference: ObjectReference, namespace: string | undefined): StreamTag {
  const [stream = "", tag = "latest"] = (reference.name ?? "").split(":");
  return { project: reference.namespace || namespace || "", stream, tag };
}

export function formatStreamTag(source: StreamTag): string {
  return `${formatRepository(source)}:${source.tag}`;
}
