import { formatReference, type ImageReference, tryParseReference } from "#core/images/reference";

const DOCKER_HUB = /^(?:(?:index|registry-1)\.)?docker\.io$/;

/** Fills in the registry and `library/` as a runtime does. A digest that a paste has damaged is ignored. */
export function normalizeImage(image: string): (ImageReference & { registry: string }) | undefined {
  const reference = tryParseReference(image) ?? tryParseReference(image.split("@")[0] ?? "");
  if (!reference) return undefined;
  if (reference.registry && !DOCKER_HUB.test(reference.registry)) return { ...reference, registry: reference.registry };
  const path = reference.path.includes("/") ? reference.path : `library/${reference.path}`;
  return { ...reference, registry: "docker.io", path };
}

/** A key that is equal for equivalent names, such as `alpine` and `docker.io/library/alpine:latest`. */
export function imageKey(image: string): string {
  const reference = normalizeImage(image);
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

/** Compares loosely, since runtimes print a name without its tag, and a short name with each registry they try. */
export function isSameImage(a: string, b: string): boolean {
  const [one, other] = [normalizeImage(a), normalizeImage(b)];
  if (!one || !other) return a === b;
  const isBare = ({ tag, digest }: ImageReference) => !tag && !digest;
  const isSameVersion = isBare(one) || isBare(other) || (one.digest ?? one.tag) === (other.digest ?? other.tag);
  if (one.registry === other.registry) return one.path === other.path && isSameVersion;
  const isCompletionOf = (short: string, { path }: ImageReference) =>
    isShortName(short) && path === tryParseReference(short)?.path;
  return isSameVersion && (isCompletionOf(a, other) || isCompletionOf(b, one));
}
