import { REGISTRY_STORAGE } from "#core/images/storage-quota";
import { ResourceQuotas } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey, pathOf } from "#core/kinds/objects";
import { parseQuantity } from "#core/kinds/quantity";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { identityOnly } from "#core/kube/informer";
import { SECOND } from "#core/support/duration";
import type { Resource } from "#runtime/api/resource";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { canonicalName, quotaLimits } from "./limits.ts";
import { countedTables, metersOf } from "./usage.ts";

/** An upload or an emptied trash changes a project's bytes and none of its objects. */
const MEASURE_BYTES_EVERY_MS = 10 * SECOND;

/**
 * Keeps Berth's part of each quota's `status.used`, which only people read. Kubernetes counts Berth's kinds there too,
 * to the same result, but learns of a new object only minutes later.
 */
export function startQuotaStatus(context: LeaderContext, cluster: Cluster, resources: readonly Resource[]): void {
  const tables = countedTables(resources);
  const meters = metersOf(tables);
  const quotas = cluster.informer(ResourceQuotas);
  const quotasBeside = ({ metadata }: KubeObject) => quotas.list(metadata?.namespace).map(keyOf);
  const watches = [watch(quotas), ...tables.map((table) => watch(context.informer(table, identityOnly), quotasBeside))];
  startController(context, { name: "quotas", watches, reconcile });

  async function reconcile(key: ObjectKey): Promise<{ againInMs: number } | undefined> {
    const quota = quotas.get(key);
    const project = key.namespace ?? "";
    const projectUid = quota && (await context.findNamespace(project))?.metadata?.uid;
    if (!quota || !projectUid) return undefined;

    const names = quotaLimits(quota).map(({ resource }) => resource);
    const used: Record<string, string> = {};
    for (const name of names) {
      const amount = await meters.get(canonicalName(name))?.(context.store.db, { project, projectUid });
      const shown = quota.status?.used?.[name];
      if (amount !== undefined && (shown === undefined || parseQuantity(shown) !== amount)) used[name] = String(amount);
    }
    if (Object.keys(used).length > 0) {
      // After a conflict, the watch brings the newer quota.
      const body = { metadata: { resourceVersion: quota.metadata?.resourceVersion }, status: { used } };
      await cluster.kube
        .request("PATCH", pathOf(ResourceQuotas, key, "status"), { body, contentType: "application/merge-patch+json" })
        .catch(ignore("NotFound", "Conflict"));
    }
    return names.includes(REGISTRY_STORAGE) ? { againInMs: MEASURE_BYTES_EVERY_MS } : undefined;
  }
}
