import type { ObjectReference } from "kubernetes-types/core/v1.js";
import type { Digest } from "#core/images/digest";
import type { LocalReference, RegistryNames } from "#core/images/registry-names";
import { parseStreamImage, streamTagOf } from "#core/kinds/stream-names";

/** What a valid reference means in Berth's own registry, if it means something there. */
export function localize(
  reference: ObjectReference,
  namespace: string | undefined,
  names: RegistryNames,
): LocalReference | undefined {
  const { kind, name = "" } = reference;
  if (kind === "ImageStreamTag") return streamTagOf(reference, namespace);
  if (kind === "DockerImage") return names.findIn(name)[0];
  const { stream, digest } = parseStreamImage(name);
  return { project: reference.namespace || namespace || "", stream, digest: digest as Digest };
}
