import { buffer } from "node:stream/consumers";
import type { Secret } from "kubernetes-types/core/v1.js";
import { type RegistryCode, RegistryError } from "#core/images/errors";
import { hasDetails, parseDetails } from "#core/images/image-details";
import type { ImageReference } from "#core/images/reference";
import { MINUTE } from "#core/support/duration";
import { AddressRefusal } from "#runtime/registry-client/address-guard";
import { locate, type RegistryClient } from "#runtime/registry-client/client";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import { credentialsFor, type RegistryLogin } from "#runtime/registry-client/pull-secrets";
import type { ImageFault, PullFault } from "./image-fault.ts";
import { type ImageSource, inspect } from "./inspect.ts";

const TIMEOUT_MS = MINUTE;

const CAUSES: Partial<Record<RegistryCode, PullFault["cause"]>> = {
  NAME_UNKNOWN: "repository-not-found-or-denied",
  UNAUTHORIZED: "auth-failed",
  DENIED: "auth-failed",
  TOOMANYREQUESTS: "rate-limited",
  UNAVAILABLE: "registry-unreachable",
  MANIFEST_INVALID: "unsupported-manifest",
  DIGEST_INVALID: "corrupt-content",
  SIZE_INVALID: "corrupt-content",
};

/** A pull that nodes of these platforms would make for a pod with these secrets. */
export interface ImageQuery {
  image: ImageReference;
  secrets: Secret[];
  platforms: string[];
}

export function loginsFor(secrets: Secret[], image: ImageReference): RegistryLogin[] {
  const { registry, repository } = locate(image);
  return credentialsFor(secrets, registry, repository);
}

export async function checkOutsideImage(
  outside: Pick<OutsideRegistries, "visitAsPod">,
  { image, secrets, platforms }: ImageQuery,
  signal: AbortSignal,
): Promise<ImageFault | undefined> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const hasLogin = loginsFor(secrets, image).length > 0;
  async function pull(client: RegistryClient, repository: string): Promise<PullFault | undefined> {
    // A node whose logins are all refused does not try without one, even for a public image.
    if (hasLogin && client.isAnonymous) throw new RegistryError("UNAUTHORIZED", "every login was refused");
    return inspectOutside(client, repository, image, platforms);
  }
  try {
    return await outside.visitAsPod(image, secrets, AbortSignal.any([signal, timeout]), pull);
  } catch (error) {
    if (timeout.aborted) return { cause: "registry-unreachable", summary: "the registry took over a minute to answer" };
    if (!(error instanceof RegistryError)) throw error;
    return {
      cause: error instanceof AddressRefusal ? "not-checked" : causeOfRefusal(error, image),
      summary: error.message,
    };
  }
}

/** Checks an image in an external registry. Throws RegistryError if its manifest cannot be fetched. */
export async function inspectOutside(
  client: RegistryClient,
  repository: string,
  image: ImageReference,
  platforms: string[],
): Promise<PullFault | undefined> {
  const { digest, manifest } = await client.getManifest(repository, image.digest ?? image.tag ?? "latest");
  const damage = await inspect(externalSource(client, repository), digest, manifest, platforms);
  return damage && { cause: damage.cause, summary: damage.summary };
}

export function causeOfRefusal(error: RegistryError, { digest }: ImageReference): PullFault["cause"] {
  if (error.code === "MANIFEST_UNKNOWN") return digest ? "digest-not-found" : "tag-not-found";
  return CAUSES[error.code] ?? "registry-error";
}

function externalSource(client: RegistryClient, repository: string): ImageSource {
  return {
    manifest: (digest) => client.getManifest(repository, digest).then(({ manifest }) => manifest, unlessMissing),
    blobState: async ({ digest }) => ((await client.hasBlob(repository, digest)) ? "present" : "missing"),
    async details(_digest, manifest) {
      if (!manifest.config || !hasDetails(manifest)) return undefined;
      return buffer(client.getBlob(repository, manifest.config)).then(parseDetails, unlessMissing);
    },
  };
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof RegistryError && error.status === 404) return undefined;
  throw error;
}
