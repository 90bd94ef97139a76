import type { Context } from "../api/context.ts";
import type { Cluster } from "../kube/cluster.ts";
import { StatusError } from "../kube/status.ts";
import { readSetting } from "../store/settings.ts";
import { HoldKeeper } from "./hold-keeper.ts";
import { WORKLOAD_TYPES } from "./workloads.ts";

/** Brings the holds up to date with all that could use an image. It throws, naming what it could not see. */
export type RefreshHolds = () => Promise<void>;

export async function watchHolders(context: Context, cluster: Cluster | undefined): Promise<RefreshHolds> {
  if (!cluster) {
    return async () => {
      if (!(await readSetting(context.store.db, "cluster"))) return;
      throw new StatusError(
        "ServiceUnavailable",
        "cannot see the cluster that this store was attached to; start it with berth up",
      );
    };
  }
  const keepers = WORKLOAD_TYPES.map((type) => new HoldKeeper(context, cluster, type));
  for (const keeper of keepers) await keeper.start();
  return async () => {
    await Promise.all(keepers.map((keeper) => keeper.refresh()));
  };
}
