import type { Cluster } from "#core/kube/cluster";
import type { RolePolicy } from "#features/users/policy";
import { StoredPolicy } from "#features/users/stored-policy";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { StoredObjects } from "#runtime/api/stored-objects";
import { onCluster } from "#runtime/controller/leader";
import { reissueAccountTokens } from "./account-tokens.ts";
import { clusterNamespaces } from "./cluster-namespaces.ts";
import { removeLeftovers } from "./leftovers.ts";
import { keepCopiesOfNamespaces } from "./namespace-copies.ts";
import type { DeletionGuard } from "./namespace-storage.ts";
import { projectReadiness, startProjectController } from "./project-controller.ts";
import { type ProjectInitializer, projectRequestResource } from "./project-requests.ts";
import { projectResource } from "./projects.ts";
import { startPullSecretController } from "./pull-secrets.ts";
import { ensureDefaultNamespace, namespaceResource, storedNamespaces } from "./stored-namespaces.ts";

type Dependencies = FeatureDependencies & { guardDeletion: DeletionGuard; policy: RolePolicy };

export function feature(dependencies: Dependencies): Feature | Promise<Feature> {
  const { cluster, policy } = dependencies;
  const makeAdmin: ProjectInitializer = (project, { name }) =>
    policy.grant({ project, role: "admin", kind: "User", name });
  return cluster ? inCluster(dependencies, cluster, makeAdmin) : inStore(dependencies, makeAdmin);
}

function inCluster(
  { mode, context, guardDeletion, allResources }: Dependencies,
  cluster: Cluster,
  makeAdmin: ProjectInitializer,
): Feature {
  const namespaces = clusterNamespaces(cluster, guardDeletion);
  return {
    resources: [
      projectResource(context, namespaces),
      projectRequestResource(namespaces, makeAdmin, projectReadiness(context, cluster)),
    ],
    controllers: [
      onCluster((context, cluster) => startProjectController(context, cluster, mode === "local")),
      onCluster(startPullSecretController),
      onCluster(reissueAccountTokens),
      onCluster(keepCopiesOfNamespaces),
      onCluster((context, cluster) => removeLeftovers(context, cluster, allResources)),
    ],
  };
}

async function inStore(
  { context, guardDeletion, allResources, policy }: Dependencies,
  makeAdmin: ProjectInitializer,
): Promise<Feature> {
  const contents = () => [
    ...allResources.flatMap(({ type, storage }) =>
      type.namespaced && storage instanceof StoredObjects ? storage : [],
    ),
    ...(policy instanceof StoredPolicy ? [policy] : []),
  ];
  const namespaces = storedNamespaces(context.store, contents, guardDeletion);
  await ensureDefaultNamespace(namespaces);
  return {
    resources: [
      namespaceResource(namespaces),
      projectResource(context, namespaces),
      projectRequestResource(namespaces, makeAdmin),
    ],
  };
}
