import type { Context } from "../api/context.ts";
import type { Resource } from "../api/resource.ts";
import type { Cluster } from "../kube/cluster.ts";
import { configResource } from "./config/resource.ts";
import { type CheckImages, configStorage } from "./config/storage.ts";
import { startRollouts } from "./rollout/controller.ts";
import { ConfigTriggers } from "./triggers/config-triggers.ts";
import { startWorkloadTriggers } from "./triggers/workload-triggers.ts";

/** Starts the controllers of rollouts and image triggers, and gives the resources of `apps.openshift.io`. */
export function startApps(context: Context, cluster: Cluster, checkImages: CheckImages): Resource[] {
  const apps = { context, cluster, configs: configStorage(context, cluster.kube, checkImages) };
  const triggers = new ConfigTriggers(apps);
  startRollouts(apps, triggers);
  startWorkloadTriggers(context, cluster);
  return [configResource(apps, triggers)];
}
