import type { Namespace } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { Namespaces, Pods } from "#core/kinds/kubernetes";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import type { Cluster } from "#core/kube/cluster";
import { forEachConcurrently } from "#core/support/concurrency";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";

const DELETED_AT_ONCE = 8;

/**
 * Deletes the pods of a project as soon as it is deleted. Kubernetes waits five seconds before it does the same, and
 * if it finds any, five more before it removes the rest.
 */
export function startDeletionController(context: LeaderContext, cluster: Cluster): void {
  const watches = [
    watch(
      cluster.informer(Namespaces),
      (namespace, gone) => !gone && isTerminatingProject(namespace) && keyOf(namespace),
    ),
  ];
  startController(context, { name: "project-deletion", watches, reconcile: (key) => deletePods(cluster.kube, key) });
}

export async function deletePods(kube: KubeClient, { name }: ObjectKey): Promise<undefined> {
  const { items } = await kube.list(Pods, { namespace: name, metadataOnly: true });
  const pods = items.filter(({ metadata }) => !metadata?.deletionTimestamp);
  // Asked after the list, so that no pod in it can belong to a project that has since taken the name.
  if (pods.length === 0 || !isTerminatingProject(await kube.find(Namespaces, { name }))) return;
  await forEachConcurrently(pods, DELETED_AT_ONCE, (pod) =>
    kube.delete(Pods, keyOf(pod), { preconditions: { uid: pod.metadata?.uid } }).catch(ignore("Conflict")),
  );
}

function isTerminatingProject(namespace: Namespace | undefined): boolean {
  return isProject(namespace) && Boolean(namespace?.metadata?.deletionTimestamp);
}
