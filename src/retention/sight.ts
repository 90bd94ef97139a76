import type { Context } from "../api/context.ts";
import type { Cluster } from "../kube/cluster.ts";
import { listGroups } from "../kube/discovery.ts";
import { StatusError } from "../kube/status.ts";
import { readSetting } from "../store/settings.ts";
import { coalesced } from "../support/concurrency.ts";
import { messageOf } from "../support/errors.ts";
import { type BlindSpot, describeBlindSpots, isExcused, WHOLE_CLUSTER } from "./sources/blind-spots.ts";
import { sweep } from "./sources/sweep.ts";
import { watchWorkloads } from "./sources/watches.ts";

/** Brings the holds up to date with all that could use an image. It throws, naming what it could not see. */
export type RefreshHolds = () => Promise<void>;

type Look = () => Promise<BlindSpot[]>;

/** Starts following the cluster. `ignored` names what may stay unseen. */
export async function watchHolders(
  context: Context,
  cluster: Cluster | undefined,
  ignored: readonly string[] = [],
): Promise<RefreshHolds> {
  const look = coalesced(cluster ? await lookAt(context, cluster) : () => lookAlone(context));
  return async () => {
    const spots = (await look()).filter((spot) => !isExcused(spot, ignored));
    if (spots.length > 0) throw new StatusError("ServiceUnavailable", describeBlindSpots(spots));
  };
}

async function lookAt(context: Context, cluster: Cluster): Promise<Look> {
  const { kube } = cluster;
  const relistWorkloads = await watchWorkloads(context, cluster);
  return () =>
    listGroups(kube).then(
      async (groups) => (await Promise.all([relistWorkloads(), sweep(context, kube, groups)])).flat(),
      (error: unknown) => [{ name: WHOLE_CLUSTER, problem: `cannot see the cluster: ${messageOf(error)}` }],
    );
}

async function lookAlone({ store }: Context): Promise<BlindSpot[]> {
  if (!(await readSetting(store.db, "cluster"))) return [];
  const problem = "cannot see the cluster that this store was attached to; start it with berth up";
  return [{ name: WHOLE_CLUSTER, problem }];
}
