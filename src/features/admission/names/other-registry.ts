import type { Secret } from "kubernetes-types/core/v1.js";
import { RegistryError } from "#core/images/errors";
import { formatReference, type ImageReference } from "#core/images/reference";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import type { Finding } from "./rule.ts";

/** What another registry says of an image. */
export async function findOutside(
  registries: OutsideRegistries,
  reference: ImageReference,
  secrets: Secret[],
  signal: AbortSignal,
): Promise<Finding> {
  const { tag = "latest", digest } = reference;
  try {
    return await registries.visitAsPod(reference, secrets, signal, async (client, repository): Promise<Finding> => {
      if (await client.hasManifest(repository, digest ?? tag))
        return { is: "found", image: formatReference(reference) };
      // Most registries give the same 404 for a manifest whether or not they have its repository.
      return { is: "no-tag", tags: await client.listTags(repository, "UNKNOWN") };
    });
  } catch (error) {
    if (signal.aborted) return { is: "unknown", why: "it did not answer in time" };
    if (!(error instanceof RegistryError)) throw error;
    // A bare 404 will not do: that is also how a proxy answers when the registry behind it is gone.
    const isDefinite = error.code === "NAME_UNKNOWN" && error.status === 404;
    return isDefinite ? { is: "no-repository" } : { is: "unknown", why: error.message };
  }
}
