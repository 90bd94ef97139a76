import type { Context } from "../api/context.ts";
import type { Resource } from "../api/resource.ts";
import type { Blobs } from "../images/blobs.ts";
import type { Cluster } from "../kube/cluster.ts";
import { clusterNamespaces } from "../projects/cluster-namespaces.ts";
import { startProjectController } from "../projects/project-controller.ts";
import { projectRequestResource } from "../projects/project-requests.ts";
import { projectResource } from "../projects/projects.ts";
import { startPullSecretController } from "../projects/pull-secrets.ts";
import { ensureDefaultNamespace, namespaceResource, storedNamespaces } from "../projects/stored-namespaces.ts";
import { accessReviewResource, userResource } from "../projects/users.ts";
import { startRetention } from "../retention/index.ts";
import type { RefreshHolds } from "../retention/sight.ts";
import { type StreamObjects, streamObjects } from "../streams/imagestreams.ts";
import { imageApi } from "../streams/index.ts";
import type { Config } from "./config.ts";

export interface Surroundings {
  cluster: Cluster | undefined;
  /** Whether every namespace but the system's is a project. */
  claimAll: boolean;
  blobs: Blobs;
  refreshHolds: RefreshHolds;
  config: Config;
}

/** Starts the controllers of every subject, and gives all their resources. */
export async function startSubjects(
  context: Context,
  { cluster, claimAll, blobs, refreshHolds, config }: Surroundings,
): Promise<Resource[]> {
  const streams = streamObjects(context);
  return [
    ...(await (cluster ? withCluster(context, cluster, claimAll) : alone(context, streams))),
    ...imageApi(context, streams),
    ...(await startRetention(context, refreshHolds, blobs, config.retention)),
    userResource,
    accessReviewResource(context),
  ];
}

async function withCluster(context: Context, cluster: Cluster, claimAll: boolean): Promise<Resource[]> {
  const { startApps } = await import("../apps/index.ts");
  const namespaces = clusterNamespaces(cluster);
  const furnish = startProjectController(context, cluster, claimAll);
  startPullSecretController(context, cluster);
  return [
    projectResource(context, namespaces),
    projectRequestResource(namespaces, furnish),
    ...startApps(context, cluster),
  ];
}

async function alone(context: Context, streams: StreamObjects): Promise<Resource[]> {
  const namespaces = storedNamespaces(context.store, [streams]);
  await ensureDefaultNamespace(namespaces);
  return [namespaceResource(namespaces), projectResource(context, namespaces), projectRequestResource(namespaces)];
}
