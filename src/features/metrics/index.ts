import type { Cluster } from "#core/kube/cluster";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { metricsResources } from "./resources.ts";
import { scrapeKubelets } from "./scraper.ts";

export function feature({ mode, cluster, config }: FeatureDependencies<Cluster>): Feature {
  // Any other cluster has a provider of its own, or has chosen to have none.
  if (mode !== "local") return {};
  return { resources: metricsResources(cluster.kube, scrapeKubelets(cluster, config.metrics.insecureKubelets)) };
}
