import type { Cluster } from "#core/kube/cluster";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import type { Context } from "#runtime/controller/context";
import { onCluster } from "#runtime/controller/leader";
import { configResource } from "./config/resource.ts";
import { type CheckImages, configStorage } from "./config/storage.ts";
import { startOutageRecovery } from "./outage/recovery.ts";
import { startRollouts } from "./rollout/controller.ts";
import { startWorkloadTriggers } from "./triggers/workload-triggers.ts";

type Dependencies = FeatureDependencies<Cluster> & { imageNames: { checkTemplate: CheckImages } };

export function feature({ context, cluster, imageNames }: Dependencies): Feature {
  function appsOf<C extends Context>(context: C, cluster: Cluster) {
    return { context, cluster, configs: configStorage(context, cluster.kube, imageNames.checkTemplate) };
  }
  return {
    resources: [configResource(appsOf(context, cluster))],
    controllers: [
      onCluster((context, cluster) => startRollouts(appsOf(context, cluster))),
      onCluster(startWorkloadTriggers),
      onCluster(startOutageRecovery),
    ],
  };
}
