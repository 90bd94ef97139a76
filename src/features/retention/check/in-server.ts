import type { Blobs } from "#core/images/blobs";
import { StatusError } from "#core/kinds/status";
import { KubeClient } from "#core/kube/client";
import type { Cluster } from "#core/kube/cluster";
import { loadKubeconfig } from "#core/kube/kubeconfig";
import type { Config } from "#runtime/config/config";
import type { Context } from "#runtime/controller/context";
import { type FailedList, isExcused, unreachableCluster } from "#services/holds/failed-lists";
import type { RefreshHolds } from "#services/holds/refresh";
import type { FurtherCluster } from "#services/holds/sources/further-clusters";
import type { OwnContent } from "#services/pull-check/own-registry";
import type { RegistryChecks } from "#services/pull-check/registry-checks";
import type { PullThrough } from "#services/registry/pull-through";
import { BerthRegistry, type PreviewPodImage } from "./berth-registry.ts";
import { Checker } from "./checker.ts";
import { ClusterView } from "./cluster-view.ts";
import type { CheckResult } from "./findings.ts";
import { KeptCopies, type ReviewCopy } from "./kept-copies.ts";
import { type ClusterCheck, checkAll, type RunOptions } from "./run.ts";
import { listStoredNeeds } from "./stored-needs.ts";
import { StreamRegistry } from "./stream-registry.ts";
import { listNeeds } from "./workloads.ts";

/** What the server's check reads. Without a cluster it covers the declared holds and the further clusters. */
export interface CheckDependencies {
  cluster: Cluster | undefined;
  blobs: Blobs;
  pullThrough: PullThrough;
  refreshHolds: RefreshHolds;
  resolveForPod: PreviewPodImage;
  /** Gives the reviewer of kept copies for one run. */
  reviewCopies?(): ReviewCopy;
  config: Pick<Config, "clusters" | "retention">;
}

/** What one run covers. */
export interface ServerCheck extends Pick<RunOptions, "onProgress"> {
  /** Only this namespace of the server's own cluster. */
  namespace?: string;
  own: OwnContent;
  /** Without it, images in other registries are passed over. */
  outside?: RegistryChecks;
  resolveForPod?: PreviewPodImage;
}

/** A further cluster's part of a check. One that cannot be reached needs nothing, and has a failure. */
interface FurtherCheck extends ClusterCheck {
  name: string;
  view: Pick<ClusterView, "failures" | "forbidden">;
  kube?: KubeClient;
}

/** Checks the server's own cluster, which must be readable whole, and as much of the further ones as is. */
export async function checkInServer(
  context: Context,
  { cluster, config, reviewCopies }: CheckDependencies,
  check: ServerCheck,
): Promise<CheckResult> {
  const { namespace, own, outside, resolveForPod, onProgress } = check;
  const view = cluster && (await ClusterView.open(cluster.kube, { namespace }));
  const { needs = [], platforms = [], pastPulls } = view ? await listNeeds(view) : {};
  requireWhole(view);
  const copies = outside && reviewCopies && new KeptCopies(reviewCopies());
  const home = {
    needs: [...(await listStoredNeeds(context, namespace, platforms)), ...needs],
    checker: new Checker({ view, pastPulls, outside, copies, berth: new BerthRegistry(context, own, resolveForPod) }),
  };
  const covered = namespace === undefined ? config.clusters : [];
  const further = await Promise.all(covered.map((one) => readFurther(context, one, check)));
  try {
    const checked = await checkAll([home, ...further], { signal: context.signal, onProgress });
    requireWhole(view);
    const failed = further.flatMap(({ name, view }) => view.failures.map((one) => ({ ...one, cluster: name })));
    const isIgnored = (failure: FailedList) => isExcused(failure, config.retention.ignore);
    const describe = ({ cluster, problem }: FailedList) => `cluster ${cluster}: ${problem}`;
    const forbidden = further.flatMap(({ name, view }) => view.forbidden.map((what) => `cluster ${name}: ${what}`));
    return {
      checked,
      copies: copies?.report,
      failures: failed.filter((one) => !isIgnored(one)).map(describe),
      unseen: [...(view?.forbidden ?? []), ...failed.filter(isIgnored).map(describe), ...forbidden],
    };
  } finally {
    await Promise.all(further.map(({ kube }) => kube?.close()));
  }
}

function requireWhole(view: ClusterView | undefined): void {
  const [failure] = view?.failures ?? [];
  if (failure) throw new StatusError("ServiceUnavailable", failure.problem);
}

async function readFurther(
  context: Context,
  { name, kubeconfig }: FurtherCluster,
  { own, outside }: ServerCheck,
): Promise<FurtherCheck> {
  let kube: KubeClient | undefined;
  try {
    kube = new KubeClient(await loadKubeconfig(kubeconfig));
    const view = await ClusterView.open(kube);
    // On a cluster with an image API, the registry's built-in names mean that cluster's own.
    const streams = await StreamRegistry.read(view);
    const { needs, pastPulls } = await listNeeds(view, { withTriggers: Boolean(streams && outside) });
    const checker = new Checker({ view, pastPulls, streams, outside, berth: new BerthRegistry(context, own) });
    return { name, kube, view, checker, needs: needs.map((need) => ({ ...need, cluster: name })) };
  } catch (error) {
    const view = { failures: [unreachableCluster(error)], forbidden: [] };
    return { name, kube, view, checker: new Checker({}), needs: [] };
  }
}
