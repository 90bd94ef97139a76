import { Namespaces } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { occupiedNamespaces } from "#core/store/objects";
import { type Resource, systemCall } from "#runtime/api/resource";
import { EVERYTHING } from "#runtime/api/selectors";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";

/**
 * Kubernetes empties a namespace of the kinds that discovery lists at that moment, and just after a restart of the API
 * server those may not include Berth's. This removes what it missed, before a new project of that name inherits it.
 */
export async function removeLeftovers(
  context: LeaderContext,
  cluster: Cluster,
  resources: readonly Resource[],
): Promise<void> {
  const stored = resources.filter(({ type, storage }) => type.namespaced && storage.watch);
  async function reconcile({ name: namespace }: ObjectKey): Promise<undefined> {
    for (const { storage } of stored) {
      const listed = await storage.list?.(
        { ...systemCall({ namespace }), metadataOnly: true },
        { selector: EVERYTHING },
      );
      if (!listed?.items.length) continue;
      // Asked after the list, so that nothing in it can belong to a namespace that came later.
      const current = await cluster.kube.find(Namespaces, { name: namespace });
      for (const object of listed.items.filter((one) => isLeftover(one, current))) {
        const preconditions = { uid: object.metadata?.uid };
        await storage.delete?.(systemCall(keyOf(object)), { preconditions }).catch(ignore("NotFound", "Conflict"));
      }
    }
  }
  const namespaces = cluster.informer(Namespaces);
  const watches = [watch(namespaces, (namespace, gone) => gone && keyOf(namespace))];
  const queue = startController(context, { name: "namespace-leftovers", watches, reconcile });
  await namespaces.synced;
  for (const name of await occupiedNamespaces(context.store.db)) if (!namespaces.get({ name })) queue.add({ name });
}

export function isLeftover({ metadata }: KubeObject, namespace: KubeObject | undefined): boolean {
  return !namespace || String(metadata?.creationTimestamp) < String(namespace.metadata?.creationTimestamp);
}
