import type { Namespace } from "kubernetes-types/core/v1.js";
import { BUILD_CACHE_NAMESPACE } from "#core/images/build-cache";
import { isProject, PROJECT_LABEL } from "#core/images/projects";
import { Namespaces } from "#core/kinds/kubernetes";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import type { Tx } from "#core/store/store";
import { sameJson } from "#core/support/json";
import { namespaceTable } from "#runtime/api/namespaces";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { hasContent } from "./move.ts";
import { COPY } from "./stored-namespaces.ts";

// The store keeps a copy of a cluster's namespaces, so that the registry can be served alone when the cluster is broken.

/** Makes the projects of a cluster that is gone into the store's own, which the next cluster adopts. */
export async function releaseFromCluster(tx: Tx): Promise<void> {
  await tx.db.deleteFrom("settings").where("key", "=", "cluster").execute();
  for (const namespace of await namespaceTable.list(tx.db)) {
    const {
      name = "",
      uid = "",
      labels,
      annotations: { [COPY]: isCopy, ...annotations } = {},
    } = namespace.metadata ?? {};
    if (!isCopy) continue;
    // What a namespace still has from its time as a project must not fall to the next one of its name.
    const wasProject = name !== BUILD_CACHE_NAMESPACE && (await hasContent(tx.db, { project: name, projectUid: uid }));
    const metadata = { ...namespace.metadata, labels: { [PROJECT_LABEL]: "true", ...labels }, annotations };
    if (isProject(namespace) || wasProject) await namespaceTable.put(tx, { ...namespace, metadata });
    else await namespaceTable.remove(tx, { name });
  }
}

export async function keepCopiesOfNamespaces(context: LeaderContext, cluster: Cluster): Promise<void> {
  const { store } = context;
  const namespaces = cluster.informer(Namespaces);
  async function reconcile(key: ObjectKey): Promise<undefined> {
    const [original, copy] = [namespaces.get(key), await namespaceTable.get(store.db, key)];
    if (original && copy && sameJson(copyOf(original), copyOf(copy))) return;
    await store.write<unknown>((tx) =>
      original ? namespaceTable.put(tx, copyOf(original)) : namespaceTable.remove(tx, key),
    );
  }
  const queue = startController(context, { name: "namespace-copies", watches: [watch(namespaces)], reconcile });
  for (const copy of await namespaceTable.list(store.db)) queue.add(keyOf(copy));
}

export function copyOf({ metadata: { name, uid, creationTimestamp, labels, annotations } = {} }: Namespace): Namespace {
  const metadata = { name, uid, creationTimestamp, labels, annotations: { ...annotations, [COPY]: "true" } };
  return { apiVersion: "v1", kind: "Namespace", metadata, spec: {}, status: { phase: "Active" } };
}
