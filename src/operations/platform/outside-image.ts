import { Readable } from "node:stream";
import { RegistryError } from "#core/images/errors";
import { formatReference, type ImageReference } from "#core/images/reference";
import { Failure } from "#core/support/errors";
import { nearest } from "#core/support/nearest";
import { type FetchedManifest, locate, type RegistryClient } from "#runtime/registry-client/client";
import { ARCHITECTURE, type OciImage } from "./image.ts";

/** An image in another registry, for this machine's platform. If its tag is not there, the nearest ones are named. */
export async function openOutsideImage(client: RegistryClient, reference: ImageReference): Promise<OciImage> {
  const { repository } = locate(reference);
  const named = await getManifestOrSuggest(client, reference);
  const { digest, bytes } = await manifestForThisPlatform(client, reference, named);
  return { digest, manifest: bytes, openBlob: (blob) => Readable.from(client.getBlob(repository, blob)) };
}

async function getManifestOrSuggest(client: RegistryClient, reference: ImageReference): Promise<FetchedManifest> {
  const { repository } = locate(reference);
  const { tag = "latest", digest } = reference;
  try {
    return await client.getManifest(repository, digest ?? tag);
  } catch (error) {
    if (!(error instanceof RegistryError) || error.status !== 404) throw error;
    // The list only improves the message, and some registries refuse to give it.
    const tags = digest ? [] : await client.listTags(repository).catch(() => []);
    const hint = tags.length > 0 ? ` The nearest tags are: ${nearest(tag, tags).join(", ")}` : "";
    throw new Failure(`${formatReference(reference)} does not exist.${hint}`);
  }
}

async function manifestForThisPlatform(client: RegistryClient, reference: ImageReference, fetched: FetchedManifest) {
  const { config, children } = fetched.manifest;
  if (config) return fetched;
  const platforms = children.map(({ platform }) => `${platform?.os}/${platform?.architecture}`);
  const child = children[platforms.indexOf(`linux/${ARCHITECTURE}`)];
  if (!child) {
    throw new Failure(
      `${formatReference(reference)} is not built for linux/${ARCHITECTURE}, only ${platforms.join(", ")}`,
    );
  }
  return client.getManifest(locate(reference).repository, child.digest);
}
