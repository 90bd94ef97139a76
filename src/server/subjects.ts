import type { Blobs } from "#core/images/blobs";
import type { Cluster } from "#core/kube/cluster";
import { parseDuration } from "#core/support/duration";
import type { ImageNames } from "#features/admission/names/index";
import { metricsResources } from "#features/metrics/resources";
import { Scraper } from "#features/metrics/scraper";
import { reissueAccountTokens } from "#features/projects/account-tokens";
import { clusterNamespaces } from "#features/projects/cluster-namespaces";
import { removeLeftovers } from "#features/projects/leftovers";
import { keepCopiesOfNamespaces } from "#features/projects/namespace-copies";
import type { DeletionGuard } from "#features/projects/namespace-storage";
import { projectReadiness, startProjectController } from "#features/projects/project-controller";
import { type Furnish, projectRequestResource } from "#features/projects/project-requests";
import { projectResource } from "#features/projects/projects";
import { startPullSecretController } from "#features/projects/pull-secrets";
import {
  ensureDefaultNamespace,
  type NamespaceContent,
  namespaceResource,
  storedNamespaces,
} from "#features/projects/stored-namespaces";
import { startChecks } from "#features/retention/check/index";
import { imageHoldObjects } from "#features/retention/holds/image-holds";
import { holdApi } from "#features/retention/holds/index";
import { projectGuard } from "#features/retention/holds/project-guard";
import { startRetention } from "#features/retention/index";
import { routeResource } from "#features/routes/api/resource";
import { sccResource } from "#features/security/index";
import { Sccs } from "#features/security/schema";
import { templateApi, templateObjects } from "#features/templates/index";
import { adoptStoredGrants } from "#features/users/adoption";
import { ClusterPolicy } from "#features/users/cluster-policy";
import { grantBindings } from "#features/users/grant-bindings";
import { userApi } from "#features/users/index";
import type { Policy } from "#features/users/policy";
import { rbacViews } from "#features/users/rbac-views";
import { StoredPolicy } from "#features/users/stored-policy";
import { startProvisioner } from "#features/volumes/provisioner";
import { startRecycler } from "#features/volumes/recycler";
import type { Resource } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import type { Config } from "#runtime/config/config";
import type { Context } from "#runtime/controller/context";
import { onLeader } from "#runtime/controller/leader";
import { causeReviewResource } from "#services/diagnose/live/resource";
import type { RefreshHolds } from "#services/holds/refresh";
import type { Pruning } from "#services/registry/pruning";
import type { PullThrough } from "#services/registry/pull-through";
import { storeCheckResource } from "#services/registry/store-check";
import { streamObjects } from "#services/streams/imagestreams";
import { startImageApi } from "#services/streams/index";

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
  const { startApps } = await import("#features/apps/index");
  const { startBuilds } = await import("#features/builds/index");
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
