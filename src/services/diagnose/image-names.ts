import { formatReference, type ImageReference, tryParseReference } from "#core/images/reference";

const DOCKER_HUB = /^(?:(?:index|registry-1)\.)?docker\.io$/;

/** An image as a runtime completes it. A digest that was cut short or edited in a paste is let through. */
export function completed(image: string): (ImageReference & { registry: string }) | undefined {
  const reference = tryParseReference(image) ?? tryParseReference(image.split("@")[0] ?? "");
  if (!reference) return undefined;
  if (reference.registry && !DOCKER_HUB.test(reference.registry)) return { ...reference, registry: reference.registry };
  const path = reference.path.includes("/") ? reference.path : `library/${reference.path}`;
  return { ...reference, registry: "docker.io", path };
}

/** The same for `alpine` and `docker.io/library/alpine:latest`. */
export function imageKey(image: string): string {
  const reference = completed(image);
  if (!reference || (image.includes("@") && !reference.digest)) return image;
  return formatReference({ ...reference, tag: reference.digest ? undefined : (reference.tag ?? "latest") });
}

export function isShortName(image: string): boolean {
  const reference = tryParseReference(image);
  return reference !== undefined && reference.registry === undefined;
}

/** `nginx` of `quay.io/team/nginx:1`. */
export function baseName(image: string): string {
  return image.split("@")[0]?.split("/").at(-1)?.split(":")[0] ?? "";
}

/** Runtimes also repeat a name without its tag, and a short name with each registry that they try. */
export function isSameImage(a: string, b: string): boolean {
  const [one, other] = [completed(a), completed(b)];
  if (!one || !other) return a === b;
  const isBare = ({ tag, digest }: ImageReference) => !tag && !digest;
  const isSameVersion = isBare(one) || isBare(other) || (one.digest ?? one.tag) === (other.digest ?? other.tag);
  if (one.registry === other.registry) return one.path === other.path && isSameVersion;
  const isCompletionOf = (short: string, { path }: ImageReference) =>
    isShortName(short) && path === tryParseReference(short)?.path;
  return isSameVersion && (isCompletionOf(a, other) || isCompletionOf(b, one));
}
