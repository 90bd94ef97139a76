import type { Digest } from "#core/images/digest";
import { imageSizes, importedImages } from "#core/images/inventory";
import type { PrunePolicy } from "#core/images/prune-plan";
import type { Repository } from "#core/images/repositories";
import { LimitRanges } from "#core/kinds/kubernetes";
import { parseQuantity } from "#core/kinds/quantity";
import type { KubeClient } from "#core/kube/client";
import type { Db } from "#core/store/tables";
import type { Pace } from "#core/support/pace";
import { badRequest } from "#runtime/api/errors";

/** The size of the largest image that each project allows. */
export type SizeLimits = Map<string, number>;

export async function readSizeLimits(kube: KubeClient | undefined, namespace: string | undefined): Promise<SizeLimits> {
  if (!kube) throw badRequest("size limits are LimitRanges, and this server has no cluster");
  const limits: SizeLimits = new Map();
  for (const { metadata, spec } of (await kube.list(LimitRanges, { namespace })).items) {
    const project = metadata?.namespace ?? "";
    for (const { type, max } of spec?.limits ?? []) {
      if (type !== "openshift.io/Image" || !max?.storage) continue;
      limits.set(project, Math.min(parseQuantity(max.storage), limits.get(project) ?? Number.POSITIVE_INFINITY));
    }
  }
  return limits;
}

/** What the flags `--all=false` and `--prune-over-size-limit` leave alone in a repository. */
export async function exemptionIn(
  db: Db,
  repository: Repository,
  { all, limits }: { all: boolean; limits: SizeLimits | undefined },
  pace: Pace,
): Promise<PrunePolicy["exemption"]> {
  const imported = all ? undefined : await importedImages(db, repository);
  const limit = limits?.get(repository.project);
  const sizes = limit === undefined ? undefined : await imageSizes(db, repository, pace);
  return (digest: Digest) => {
    if (imported?.has(digest)) return "imported from another registry";
    if (!limits) return undefined;
    if (limit === undefined) return "its project has no size limit";
    return (sizes?.get(digest) ?? 0) > limit ? undefined : "within its project's size limit";
  };
}
