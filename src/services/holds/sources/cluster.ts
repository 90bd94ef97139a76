import { WORKLOAD_TYPES } from "#core/kinds/workloads";
import type { Cluster } from "#core/kube/cluster";
import { listGroups } from "#core/kube/discovery";
import { readSetting } from "#core/store/settings";
import type { Context } from "#runtime/controller/context";
import { unreachableCluster, WHOLE_CLUSTER } from "../failed-lists.ts";
import type { HoldSource } from "./source.ts";
import { sweep } from "./sweep.ts";
import { watchedWorkloads } from "./watches.ts";

/** Starts following a cluster: the server's own, or else the further one of this name. */
export async function clusterSource(context: Context, cluster: Cluster, name?: string): Promise<HoldSource> {
  const { kube } = cluster;
  const watched = await Promise.all(WORKLOAD_TYPES.map((type) => watchedWorkloads(context, cluster, name, type)));
  return (search) =>
    listGroups(kube).then(
      async (groups) => {
        const lists = watched.map((source) => source(search));
        return (await Promise.all([...lists, sweep(context, search, { kube, name }, groups)])).flat();
      },
      (error: unknown) => [unreachableCluster(error)],
    );
}

/** For a server with no cluster: if its store ever had one, that cannot be listed. */
export function absentCluster({ store }: Context): HoldSource {
  const problem = "cannot see the cluster that this store was attached to; start it with berth up";
  return async () => ((await readSetting(store.db, "cluster")) ? [{ name: WHOLE_CLUSTER, problem }] : []);
}
