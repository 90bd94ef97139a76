import { forgetCluster, listFurtherClusters, rememberCluster } from "#core/images/cluster-holds";
import { KubeClient } from "#core/kube/client";
import { Cluster } from "#core/kube/cluster";
import { identityOf } from "#core/kube/identity";
import { loadKubeconfig } from "#core/kube/kubeconfig";
import { Failure } from "#core/support/errors";
import type { Config } from "#runtime/config/config";
import type { Context } from "#runtime/controller/context";
import { type FailedList, isExcused, unreachableCluster, WHOLE_CLUSTER } from "../failed-lists.ts";
import type { HoldSearch } from "../hold-search.ts";
import { clusterSource } from "./cluster.ts";
import type { HoldSource } from "./source.ts";

/** A cluster that pulls from this registry, and that Berth only reads. */
export type FurtherCluster = Config["clusters"][number];

/** Follows the cluster from the first refresh that reaches it. */
export async function furtherCluster(context: Context, { name, kubeconfig }: FurtherCluster): Promise<HoldSource> {
  const { store, log, signal } = context;
  const kube = new KubeClient(await loadKubeconfig(kubeconfig));
  signal.addEventListener("abort", () => void kube.close());
  let source: HoldSource | undefined;

  /** Another cluster under the same name would release all that the first one holds. */
  async function requireSameCluster(): Promise<void> {
    const found = await identityOf(kube);
    const known = (await listFurtherClusters(store.db)).get(name);
    if (known === undefined) await store.write((tx) => rememberCluster(tx, name, found));
    else if (known !== found) throw new Failure(`${kube.server} is another cluster than before; give it a new name`);
  }

  async function connectAndRefresh(search: HoldSearch): Promise<FailedList[]> {
    await requireSameCluster();
    source ??= await clusterSource(context, new Cluster(kube, log, signal), name);
    return source(search);
  }

  return async (search) => {
    const failures = await connectAndRefresh(search).catch((error: unknown) => [unreachableCluster(error)]);
    return failures.map((failure) => ({ ...failure, cluster: name }));
  };
}

/** A start with the wrong configuration must not release a cluster's holds, so dropping one has to be confirmed. */
export function droppedClusters(
  { store }: Context,
  configured: readonly FurtherCluster[],
  ignored: readonly string[],
): HoldSource {
  const problem = "it was watched before, and is no longer under clusters";
  return async () => {
    const failures: FailedList[] = [];
    for (const cluster of (await listFurtherClusters(store.db)).keys()) {
      if (configured.some(({ name }) => name === cluster)) continue;
      const failure = { name: WHOLE_CLUSTER, cluster, problem };
      if (isExcused(failure, ignored)) await store.write((tx) => forgetCluster(tx, cluster));
      else failures.push(failure);
    }
    return failures;
  };
}
