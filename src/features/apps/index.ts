import type { Cluster } from "#core/kube/cluster";
import type { Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import { onLeader } from "#runtime/controller/leader";
import { configResource } from "./config/resource.ts";
import { type CheckImages, configStorage } from "./config/storage.ts";
import { startRollouts } from "./rollout/controller.ts";
import type { Apps } from "./services.ts";
import { startWorkloadTriggers } from "./triggers/workload-triggers.ts";

/** Starts the controllers of rollouts and image triggers, and gives the resources of `apps.openshift.io`. */
export function startApps(context: Context, cluster: Cluster, checkImages: CheckImages): Resource[] {
  onLeader(context, cluster, (context, cluster) => {
    startRollouts(appsOf(context, cluster, checkImages));
    startWorkloadTriggers(context, cluster);
  });
  return [configResource(appsOf(context, cluster, checkImages))];
}

function appsOf(context: Context, cluster: Cluster, checkImages: CheckImages): Apps {
  return { context, cluster, configs: configStorage(context, cluster.kube, checkImages) };
}
