import type { Cluster } from "#core/kube/cluster";
import type { FrontDoor } from "#features/users/front-door";
import type { RolePolicy } from "#features/users/policy";
import { StoredPolicy } from "#features/users/stored-policy";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { StoredObjects } from "#runtime/api/stored-objects";
import { onCluster } from "#runtime/controller/leader";
import { reissueAccountTokens } from "./account-tokens.ts";
import { clusterNamespaces } from "./cluster-namespaces.ts";
import { startDeletionController } from "./deletion-controller.ts";
import { removeLeftovers } from "./leftovers.ts";
import { keepCopiesOfNamespaces } from "./namespace-copies.ts";
import type { DeletionGuard, NamespaceStorage } from "./namespace-storage.ts";
import { clusterCreator, type ObjectCreator, storeCreator } from "./object-creators.ts";
import { projectReadiness, startProjectController } from "./project-controller.ts";
import { type AwaitReady, projectFactory } from "./project-factory.ts";
import { projectRequestResource } from "./project-requests.ts";
import { projectResource } from "./projects.ts";
import { startPullSecretController } from "./pull-secrets.ts";
import { ensureDefaultNamespace, namespaceResource, storedNamespaces } from "./stored-namespaces.ts";

type Dependencies = FeatureDependencies & {
  guardDeletion: DeletionGuard;
  policy: RolePolicy;
  frontDoor: FrontDoor | undefined;
};

export function feature(dependencies: Dependencies): Feature | Promise<Feature> {
  return dependencies.cluster ? inCluster(dependencies, dependencies.cluster) : inStore(dependencies);
}

function projectResources(
  { context, config, frontDoor }: Dependencies,
  namespaces: NamespaceStorage,
  objects: ObjectCreator,
  awaitReady?: AwaitReady,
) {
  const factory = projectFactory(namespaces, objects, awaitReady);
  return [
    projectResource(context, namespaces, factory),
    projectRequestResource(context, config.projects, namespaces, factory, frontDoor?.prefix ?? ""),
  ];
}

function inCluster(dependencies: Dependencies, cluster: Cluster): Feature {
  const { mode, context, guardDeletion, allResources, policy } = dependencies;
  const namespaces = clusterNamespaces(cluster, guardDeletion);
  return {
    resources: projectResources(
      dependencies,
      namespaces,
      clusterCreator(cluster, policy),
      projectReadiness(context, cluster),
    ),
    controllers: [
      onCluster((context, cluster) => startProjectController(context, cluster, mode === "local")),
      onCluster(startDeletionController),
      onCluster(startPullSecretController),
      onCluster(reissueAccountTokens),
      onCluster(keepCopiesOfNamespaces),
      onCluster((context, cluster) => removeLeftovers(context, cluster, allResources)),
    ],
  };
}

async function inStore(dependencies: Dependencies): Promise<Feature> {
  const { context, guardDeletion, allResources, policy } = dependencies;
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
      ...projectResources(dependencies, namespaces, storeCreator(allResources, policy)),
    ],
  };
}
