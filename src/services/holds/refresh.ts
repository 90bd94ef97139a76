import { StatusError } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { loadKubeconfig } from "#core/kube/kubeconfig";
import { coalesced } from "#core/support/concurrency";
import { messageOf } from "#core/support/errors";
import type { User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import type { Runnable } from "#runtime/controller/leader";
import { describeFailures, isExcused } from "./failed-lists.ts";
import { beginSearch } from "./hold-search.ts";
import { askLeaderToRefresh, refreshWhenAsked } from "./leader-refresh.ts";
import { SearchCache } from "./search/cache.ts";
import type { Searched } from "./search/search.ts";
import { absentCluster, clusterSource } from "./sources/cluster.ts";
import { droppedClusters, type FurtherCluster, furtherCluster } from "./sources/further-clusters.ts";
import type { HoldSource } from "./sources/source.ts";
import { STORED_TYPES, storedObjects } from "./sources/stored-objects.ts";

/**
 * Brings the holds up to date with all that could use an image. It throws if it could not list everything, and says
 * what and why only if `asker` may know.
 */
export type RefreshHolds = (asker: User) => Promise<void>;

/** A refresh whose error names all that could not be listed. */
type Refresh = () => Promise<void>;

export interface HoldOptions {
  /** What may stay unlisted. */
  ignored?: readonly string[];
  further?: readonly FurtherCluster[];
}

/** The details name other clusters, their addresses and their kinds. Who may list every pod runs the platform. */
const SEES_THE_CLUSTER = { verb: "list", group: "", resource: "pods" };
const SOMETHING_UNSEEN = "part of what could hold images cannot be seen; berth holds tells a cluster admin which";

/** Starts following the store, the server's own cluster if it has one, and the further ones. Among replicas, `controllers` do that. */
export async function startHolds(
  context: Context,
  cluster: Cluster | undefined,
  options: HoldOptions = {},
): Promise<{ refreshHolds: RefreshHolds; controllers: Runnable[] }> {
  const { isShared } = context.store;
  // Found only after an election, a bad kubeconfig would make every leader resign, and no controller run for long.
  if (isShared) for (const { kubeconfig } of options.further ?? []) await loadKubeconfig(kubeconfig);
  const refresh = isShared ? () => askLeaderToRefresh(context) : await followSources(context, cluster, options);
  const follow: Runnable = async (context, cluster) =>
    refreshWhenAsked(context, await followSources(context, cluster, options));
  const refreshHolds: RefreshHolds = (asker) =>
    refresh().catch(async (error: unknown) => {
      // The cluster that would say may be the very one that is down.
      const mayKnow = await context.authority.allows(asker, SEES_THE_CLUSTER).catch(() => false);
      throw mayKnow ? error : new StatusError("ServiceUnavailable", SOMETHING_UNSEEN);
    });
  return { refreshHolds, controllers: isShared ? [follow] : [] };
}

/** For what is about to remove something. */
export function requireFreshHolds(refreshHolds: RefreshHolds, asker: User): Promise<void> {
  return refreshHolds(asker).catch((error: unknown) => {
    throw new StatusError("ServiceUnavailable", `nothing was removed: ${messageOf(error)}`);
  });
}

/** Follows every source from this process, which must be the only one to. */
export async function followSources(
  context: Context,
  cluster: Cluster | undefined,
  { ignored = [], further = [] }: HoldOptions = {},
): Promise<Refresh> {
  const stored = STORED_TYPES.map((type) => storedObjects(context, type));
  const sources = [
    ...stored,
    cluster ? await clusterSource(context, cluster) : absentCluster(context),
    ...(await Promise.all(further.map((one) => furtherCluster(context, one)))),
    droppedClusters(context, further, ignored),
  ];
  const cache = new SearchCache<Searched>();
  async function refreshEach(some: HoldSource[]) {
    const search = await beginSearch(context, cluster?.kube, cache);
    return (await Promise.all(some.map((source) => source(search)))).flat();
  }

  // The watches list their kinds as they start. The store's objects may be from another release or configuration.
  const started = refreshEach(stored).catch(() => undefined);
  const refreshAll = coalesced(() => started.then(() => refreshEach(sources)));
  return async () => {
    const failures = (await refreshAll()).filter((failure) => !isExcused(failure, ignored));
    if (failures.length > 0) throw new StatusError("ServiceUnavailable", describeFailures(failures));
  };
}
