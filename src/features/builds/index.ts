import type { Cluster } from "#core/kube/cluster";
import type { BlobStore } from "#core/store/blob-store";
import type { Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import { onLeader } from "#runtime/controller/leader";
import { buildResource, configResource } from "./api/resources.ts";
import { buildStorage, configStorage } from "./api/storage.ts";
import { startBuildController } from "./control/build-controller.ts";
import { startConfigController } from "./control/config-controller.ts";
import { inputResolver } from "./inputs.ts";
import { recordEarlierSuccesses } from "./last-success.ts";
import { type SiteSettings, siteFinder } from "./pod/site.ts";
import { type ForeseeName, shortNameResolver } from "./secrets.ts";
import type { Services } from "./services.ts";
import { SourceUploads } from "./uploads.ts";

export interface BuildParts extends SiteSettings {
  bytes: BlobStore;
  foreseeName: ForeseeName;
}

/** Starts the controllers of builds and their triggers, and gives the resources of `build.openshift.io`. */
export async function startBuilds(context: Context, cluster: Cluster, parts: BuildParts): Promise<Resource[]> {
  await recordEarlierSuccesses(context);
  onLeader(context, cluster, (context, cluster) => {
    const services = servicesOf(context, cluster, parts);
    startConfigController(services, cluster, startBuildController(services, cluster, siteFinder(context, parts)));
  });
  const services = servicesOf(context, cluster, parts);
  return [configResource(services, cluster.kube), buildResource(services, cluster.kube)];
}

function servicesOf(context: Context, { kube }: Cluster, { bytes, foreseeName }: BuildParts): Services {
  const resolveShortName = shortNameResolver(context, kube, foreseeName);
  const resolveInputs = inputResolver(context, resolveShortName);
  const [configs, builds] = [configStorage(context), buildStorage(context, resolveInputs)];
  return { context, configs, builds, resolveInputs, resolveShortName, uploads: new SourceUploads(bytes) };
}
