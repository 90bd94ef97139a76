import { Namespaces } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { occupiedNamespaces } from "#core/store/objects";
import type { Store } from "#core/store/store";
import { type Resource, systemCall } from "#runtime/api/resource";
import { EVERYTHING } from "#runtime/api/selectors";

/**
 * Kubernetes empties a namespace of the kinds that discovery lists at that moment, and just after a restart of the API
 * server those may not include Berth's. This removes what it missed, before a new project of that name inherits it.
 */
export async function removeLeftovers(store: Store, cluster: Cluster, resources: Resource[]): Promise<void> {
  const stored = resources.filter(({ type, storage }) => type.namespaced && storage.watch);
  const queue = cluster.queue("namespace-leftovers", async ({ name: namespace }) => {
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
  });
  const namespaces = cluster.informer(Namespaces);
  await namespaces.synced;
  namespaces.onChange((namespace, gone) => gone && queue.add(keyOf(namespace)));
  for (const name of await occupiedNamespaces(store.db)) if (!namespaces.get({ name })) queue.add({ name });
}

export function isLeftover({ metadata }: KubeObject, namespace: KubeObject | undefined): boolean {
  return !namespace || String(metadata?.creationTimestamp) < String(namespace.metadata?.creationTimestamp);
}
