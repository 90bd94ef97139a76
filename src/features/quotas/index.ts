import { LimitRanges, Namespaces, ResourceQuotas } from "#core/kinds/kubernetes";
import { StatusError } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import type { LimitsOf, ProjectLimits } from "#core/store/limits";
import { SECOND } from "#core/support/duration";
import { untilAborted, withTimeout } from "#core/support/wait";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import type { Resource } from "#runtime/api/resource";
import { onCluster } from "#runtime/controller/leader";
import { canonicalName, lowest, quotaLimits, rangeLimits } from "./limits.ts";
import { startQuotaStatus } from "./status-controller.ts";
import { countedTables, metersOf } from "./usage.ts";

/** After this long the server starts without its quotas, so that pulls work, and refuses what they may forbid. */
const FIRST_LIST_MS = 5 * SECOND;

export async function feature({ context, cluster, allResources }: FeatureDependencies<Cluster>): Promise<Feature> {
  context.store.enforce(await followLimits(cluster, allResources));
  return { controllers: [onCluster((context, cluster) => startQuotaStatus(context, cluster, allResources))] };
}

/** Keeps each project's limits in the memory of this replica. */
async function followLimits(cluster: Cluster, resources: readonly Resource[]): Promise<LimitsOf> {
  const namespaces = cluster.informer(Namespaces);
  const quotas = cluster.informer(ResourceQuotas);
  const ranges = cluster.informer(LimitRanges);
  /** The projects that have had a quota or a range, with their limits if those are known since the last change. */
  const limited = new Map<string, Omit<ProjectLimits, "projectUid"> | undefined>();
  for (const informer of [quotas, ranges])
    informer.onChange(({ metadata }) => limited.set(metadata?.namespace ?? "", undefined));
  namespaces.onChange(({ metadata }, gone) => {
    const name = metadata?.name ?? "";
    if (gone && quotas.list(name).length + ranges.list(name).length === 0) limited.delete(name);
  });

  function limitsIn(project: string) {
    const meters = metersOf(countedTables(resources));
    const hard = quotas.list(project).flatMap(quotaLimits);
    return {
      quotas: lowest(hard.filter(({ resource }) => meters.has(canonicalName(resource)))),
      ranges: lowest(ranges.list(project).flatMap(rangeLimits)),
    };
  }

  let isSynced = false;
  const synced = Promise.all([namespaces.synced, quotas.synced, ranges.synced]).then(() => {
    isSynced = true;
  });
  await withTimeout(cluster.signal, FIRST_LIST_MS, (signal) => Promise.race([synced, untilAborted(signal)]));

  return (project) => {
    if (!isSynced)
      throw new StatusError("ServiceUnavailable", "the cluster's quotas cannot be read; see the server's log");
    if (!limited.has(project)) return undefined;
    const limits = limited.get(project) ?? limitsIn(project);
    limited.set(project, limits);
    return { ...limits, projectUid: namespaces.get({ name: project })?.metadata?.uid ?? "" };
  };
}
