import type { Digest } from "#core/images/digest";
import { findImage } from "#core/images/images";
import type { RegistryNames, RepositoryName } from "#core/images/registry-names";
import { findRepository } from "#core/images/repositories";
import { findSpecTag, isLocal, type SpecTag } from "#core/images/spec-tags";
import { currentItem, lastDigestOf, type TagTarget } from "#core/images/tags";
import type { Context } from "#runtime/controller/context";

/** The image that a stream's tag points at. */
export interface ResolvedTag {
  /** The name by which a pod pulls the image. */
  pullSpec: string;
  digest?: Digest;
  /** The tag was deleted and this was its last image. Only workloads that already used the tag may get it. */
  deleted: boolean;
}

export async function resolveStreamTag(
  { store, names, findNamespace }: Pick<Context, "store" | "names" | "findNamespace">,
  { project, stream, tag }: RepositoryName & { tag: string },
): Promise<ResolvedTag | undefined> {
  const projectUid = (await findNamespace(project))?.metadata?.uid;
  if (!projectUid) return undefined;
  return store.read(async (db) => {
    const repository = await findRepository(db, { projectUid, project, stream });
    if (!repository) return undefined;
    const item = await currentItem(db, repository, tag);
    if (item) {
      const specTag = item.source ? await findSpecTag(db, repository, tag) : undefined;
      const pullSpec = pullSpecOf(names, repository, item, specTag);
      return { pullSpec, digest: item.digest ?? undefined, deleted: false };
    }
    const last = await lastDigestOf(db, repository, tag);
    const image = last && (await findImage(db, repository, last.digest));
    if (!image || image.state === "deleted") return undefined;
    return { pullSpec: pullSpecOf(names, repository, last), digest: image.digest, deleted: true };
  });
}

/** An image from another registry is pulled from there, unless its tag's reference policy is Local. */
export function pullSpecOf(
  names: RegistryNames,
  repository: RepositoryName,
  { digest, source }: TagTarget,
  specTag?: SpecTag,
): string {
  return digest && (!source || isLocal(specTag)) ? names.pullSpec(repository, digest) : (source ?? "");
}
