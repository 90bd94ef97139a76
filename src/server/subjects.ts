import type { ImageNames } from "../admission/names/index.ts";
import type { Context } from "../api/context.ts";
import { onLeader } from "../api/leader.ts";
import type { Pruning } from "../api/pruning.ts";
import type { Resource } from "../api/resource.ts";
import { StoredObjects } from "../api/stored-objects.ts";
import { causeReviewResource } from "../diagnose/live/resource.ts";
import type { Blobs } from "../images/blobs.ts";
import type { Cluster } from "../kube/cluster.ts";
import { metricsResources } from "../metrics/resources.ts";
import { Scraper } from "../metrics/scraper.ts";
import { reissueAccountTokens } from "../projects/account-tokens.ts";
import { clusterNamespaces } from "../projects/cluster-namespaces.ts";
import { removeLeftovers } from "../projects/leftovers.ts";
import { keepCopiesOfNamespaces } from "../projects/namespace-copies.ts";
import type { DeletionGuard } from "../projects/namespace-storage.ts";
import { projectReadiness, startProjectController } from "../projects/project-controller.ts";
import { type Furnish, projectRequestResource } from "../projects/project-requests.ts";
import { projectResource } from "../projects/projects.ts";
import { startPullSecretController } from "../projects/pull-secrets.ts";
import {
  ensureDefaultNamespace,
  type NamespaceContent,
  namespaceResource,
  storedNamespaces,
} from "../projects/stored-namespaces.ts";
import type { PullThrough } from "../registry/pull-through.ts";
import { storeCheckResource } from "../registry/store-check.ts";
import { startChecks } from "../retention/check/index.ts";
import { imageHoldObjects } from "../retention/holds/image-holds.ts";
import { holdApi } from "../retention/holds/index.ts";
import { projectGuard } from "../retention/holds/project-guard.ts";
import { startRetention } from "../retention/index.ts";
import { routeResource } from "../routes/api/resource.ts";
import { sccResource } from "../security/index.ts";
import { Sccs } from "../security/schema.ts";
import type { RefreshHolds } from "../services/holds/refresh.ts";
import { streamObjects } from "../streams/imagestreams.ts";
import { startImageApi } from "../streams/index.ts";
import { parseDuration } from "../support/duration.ts";
import { templateApi, templateObjects } from "../templates/index.ts";
import { adoptStoredGrants } from "../users/adoption.ts";
import { ClusterPolicy } from "../users/cluster-policy.ts";
import { grantBindings } from "../users/grant-bindings.ts";
import { userApi } from "../users/index.ts";
import type { Policy } from "../users/policy.ts";
import { rbacViews } from "../users/rbac-views.ts";
import { StoredPolicy } from "../users/stored-policy.ts";
import { startProvisioner } from "../volumes/provisioner.ts";
import { startRecycler } from "../volumes/recycler.ts";
import type { Config } from "./config.ts";

export interface Surroundings {
  cluster: Cluster | undefined;
  /** There, every namespace but the system's is a project, and Berth serves the metrics. */
  inLocalCluster: boolean;
  /** The folder for provisioned volumes, where the nodes share one with the server. */
  volumes: string | undefined;
  /** The certificate (PEM) of Berth's own authority. */
  ca: string;
  blobs: Blobs;
  pullThrough: PullThrough;
  refreshHolds: RefreshHolds;
  pruning: Pruning;
  imageNames: ImageNames;
  config: Config;
}

/** Starts the controllers of every subject, and gives all their resources. */
export async function startSubjects(context: Context, surroundings: Surroundings): Promise<Resource[]> {
  const { cluster, blobs, pullThrough, refreshHolds, pruning, imageNames, config } = surroundings;
  const streams = streamObjects(context);
  const templates = templateObjects(context);
  const imageHolds = imageHoldObjects(context);
  const guard = projectGuard(context, refreshHolds);
  const resources: Resource[] = [
    ...(await (cluster
      ? withCluster(context, cluster, surroundings, guard)
      : alone(context, [streams, imageHolds, templates], guard))),
    ...(cluster ? [routeResource(context, config.router.domain)] : []),
    ...templateApi(templates),
    ...holdApi(context, imageHolds, refreshHolds),
    startChecks(
      context,
      { cluster, blobs, pullThrough, refreshHolds, foreseeName: imageNames.foresee },
      parseDuration(config.retention.checkEvery),
    ),
    ...startImageApi(context, streams, pullThrough, pruning, imageNames.forImports, config.imports),
    ...startRetention({ context, cluster, blobs, refreshHolds, settings: config.retention }),
    imageNames.resource,
    causeReviewResource(context, { kube: cluster?.kube, bytes: blobs.bytes, pullThrough }),
    storeCheckResource(context.store, blobs.bytes),
  ];
  if (cluster) onLeader(context, cluster, ({ store }, cluster) => removeLeftovers(store, cluster, resources));
  return resources;
}

async function withCluster(
  context: Context,
  cluster: Cluster,
  { inLocalCluster, volumes, imageNames, config, blobs, ca }: Surroundings,
  guard: DeletionGuard,
): Promise<Resource[]> {
  const { startApps } = await import("../apps/index.ts");
  const { startBuilds } = await import("../builds/index.ts");
  const namespaces = clusterNamespaces(cluster, guard);
  const policy = new ClusterPolicy(cluster.kube);
  await adoptStoredGrants(context, policy);
  onLeader(context, cluster, async (context, cluster) => {
    startProjectController(cluster, inLocalCluster);
    startPullSecretController(context, cluster);
    if (volumes) {
      startProvisioner(cluster, volumes);
      startRecycler(context, cluster);
    }
    await reissueAccountTokens(context.store, cluster);
    await keepCopiesOfNamespaces(context.store, cluster);
  });
  return [
    projectResource(context, namespaces),
    projectRequestResource(namespaces, adminMaker(policy), projectReadiness(context, cluster)),
    ...userApi(context, policy, inLocalCluster),
    ...rbacViews(cluster.kube),
    ...startApps(context, cluster, imageNames.checkTemplate),
    ...(await startBuilds(context, cluster, { ...config, ca, bytes: blobs.bytes, foreseeName: imageNames.foresee })),
    // Any other cluster has a provider of its own, or has chosen to have none.
    ...(inLocalCluster ? metricsResources(cluster.kube, new Scraper(cluster, config.metrics)) : []),
  ];
}

async function alone(context: Context, contents: NamespaceContent[], guard: DeletionGuard): Promise<Resource[]> {
  const policy = new StoredPolicy(context);
  const namespaces = storedNamespaces(context.store, [...contents, policy], guard);
  await ensureDefaultNamespace(namespaces);
  return [
    namespaceResource(namespaces),
    projectResource(context, namespaces),
    projectRequestResource(namespaces, adminMaker(policy)),
    ...userApi(context, policy, true),
    ...grantBindings(policy),
    // `oc adm prune auth` leaves a user's groups alone if it cannot list these.
    sccResource(new StoredObjects(Sccs, context)),
  ];
}

function adminMaker(policy: Policy): Furnish {
  return (project, { name }) => policy.grant({ project, role: "admin", kind: "User", name });
}
