import { isTag, parseReference } from "../images/reference.ts";
import type { RegistryNames, RepositoryName } from "../images/registry-names.ts";
import { aliasedTag, type SpecTag } from "../images/streams.ts";
import { Failure } from "../support/errors.ts";

/** What a spec tag's `from` means. */
export type TagSource =
  /** Another tag of the same stream, now and whenever it moves. */
  | { kind: "alias"; tag: string }
  /** A tag of a stream, as it is now. */
  | { kind: "tag"; from: RepositoryName; tag: string }
  | { kind: "image"; from: RepositoryName; digestPrefix: string }
  /** A name that is passed on to pods as it is. */
  | { kind: "reference"; name: string };

/** Throws a Failure that says what is wrong with `from`. */
export function parseTagSource(specTag: SpecTag, own: RepositoryName, names: RegistryNames): TagSource | undefined {
  if (!specTag.from) return undefined;
  const { kind = "DockerImage", namespace, name = "" } = specTag.from;
  const project = namespace || own.project;

  if (kind === "ImageStreamTag") {
    const [tag = "", stream = own.stream, extra] = name.split(":").reverse();
    if (!isTag(tag) || !stream || extra !== undefined) throw new Failure(`"${name}" is not a tag or stream:tag`);
    return aliasedTag(specTag, own) ? { kind: "alias", tag } : { kind: "tag", from: { project, stream }, tag };
  }
  if (kind === "ImageStreamImage") {
    const [digestPrefix, stream = own.stream, extra] = name.split("@").reverse();
    if (!digestPrefix || !stream || extra !== undefined) throw new Failure(`"${name}" is not stream@digest`);
    return { kind: "image", from: { project, stream }, digestPrefix };
  }
  if (kind !== "DockerImage") throw new Failure(`the kind must be DockerImage, ImageStreamImage or ImageStreamTag`);

  const local = names.localize(parseReference(name));
  if (specTag.reference) return { kind: "reference", name };
  if (local?.digest) return { kind: "image", from: local, digestPrefix: local.digest };
  if (local?.tag) return { kind: "tag", from: local, tag: local.tag };
  throw new Failure("importing from another registry is not supported; copy the image in, or set reference: true");
}
