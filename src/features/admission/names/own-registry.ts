import type { Secret } from "kubernetes-types/core/v1.js";
import { type CopyRecord, copyKey, copyRepository, copyTable } from "#core/images/copies";
import { RegistryError } from "#core/images/errors";
import { formatReference, type ImageReference } from "#core/images/reference";
import type { LocalReference } from "#core/images/registry-names";
import { findRepository } from "#core/images/repositories";
import { listTags } from "#core/images/tags";
import type { Context } from "#runtime/controller/context";
import { fullNameOf } from "#runtime/registry-client/client";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import { Lookups } from "#services/registry/lookups";
import { projectUidOf } from "#services/streams/repositories";
import { resolveStreamTag } from "#services/streams/resolve";
import type { ImageLookup } from "./rule.ts";

const MAX_TAGS = 10_000;

/** What Berth's own registry has under a name. An image is given by its digest. */
export async function findInRegistry(context: Context, reference: LocalReference): Promise<ImageLookup> {
  const { store, names } = context;
  const key = { ...reference, projectUid: await projectUidOf(context, reference.project) };
  const image = await Lookups.of(store).image(key, reference.digest ?? reference.tag ?? "");
  if (image) return { is: "found", image: names.pullSpec(reference, image.digest) };
  const repository = await findRepository(store.db, key);
  if (!repository) return { is: "no-repository" };
  return { is: "no-tag", tags: await listTags(store.db, repository, "", MAX_TAGS) };
}

/** What an image stream gives for a name, which may be an image in another registry. */
export async function findInStream(context: Context, reference: LocalReference): Promise<ImageLookup> {
  const { tag = "", digest } = reference;
  const resolved = digest ? undefined : await resolveStreamTag(context, { ...reference, tag });
  if (resolved && !resolved.deleted) return { is: "found", image: resolved.pullSpec };
  // The registry knows whether anything still holds a deleted tag.
  const finding = await findInRegistry(context, reference);
  if (finding.is === "no-repository") return { is: "no-tag", tags: [] };
  return finding.is === "found" && resolved ? { is: "found", image: resolved.pullSpec } : finding;
}

/** A project's record of an outside image, if it has a copy of that. */
export async function findCopy(
  context: Context,
  project: string,
  reference: ImageReference,
): Promise<CopyRecord | undefined> {
  const image = fullNameOf(reference);
  const record = await copyTable.get(context.store.db, copyKey(project, image));
  const copy =
    record?.digest && (await findInRegistry(context, { ...copyRepository(project, image), digest: record.digest }));
  return copy?.is === "found" ? record : undefined;
}

/** What another registry says of an image. */
export async function findOutside(
  registries: OutsideRegistries,
  reference: ImageReference,
  secrets: Secret[],
  signal: AbortSignal,
): Promise<ImageLookup> {
  const { tag = "latest", digest } = reference;
  try {
    return await registries.visitAsPod(reference, secrets, signal, async (client, repository): Promise<ImageLookup> => {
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
