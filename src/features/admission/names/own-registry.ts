import type { LocalReference, RepositoryName } from "#core/images/registry-names";
import { findRepository } from "#core/images/repositories";
import { listTags } from "#core/images/tags";
import type { Context } from "#runtime/controller/context";
import { Lookups } from "#services/registry/lookups";
import { resolveStreamTag } from "#services/streams/resolve";
import type { Finding } from "./rule.ts";

const MAX_TAGS = 10_000;

/** What Berth's own registry has under a name. An image is given by its digest. */
export async function findInRegistry(context: Context, reference: LocalReference): Promise<Finding> {
  const { store, names } = context;
  const key = await keyOf(context, reference);
  const image = await Lookups.of(store).image(key, reference.digest ?? reference.tag ?? "");
  if (image) return { is: "found", image: names.pullSpec(reference, image.digest) };
  const repository = await findRepository(store.db, key);
  if (!repository) return { is: "no-repository" };
  return { is: "no-tag", tags: await listTags(store.db, repository, "", MAX_TAGS) };
}

/** What an image stream gives for a name, which may be an image in another registry. */
export async function findInStream(context: Context, reference: LocalReference): Promise<Finding> {
  const { tag = "", digest } = reference;
  const resolved = digest ? undefined : await resolveStreamTag(context, { ...reference, tag });
  if (resolved && !resolved.deleted) return { is: "found", image: resolved.pullSpec };
  // The registry knows whether anything still holds a deleted tag.
  const finding = await findInRegistry(context, reference);
  if (finding.is === "no-repository") return { is: "no-tag", tags: [] };
  return finding.is === "found" && resolved ? { is: "found", image: resolved.pullSpec } : finding;
}

async function keyOf({ findNamespace }: Context, { project, stream }: RepositoryName) {
  return { project, stream, projectUid: (await findNamespace(project))?.metadata?.uid ?? "" };
}
