import type { SelfSubjectReview } from "kubernetes-types/authentication/v1.js";
import { clusterKind, keyOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { ReadCache } from "#core/store/read-cache";
import type { Db } from "#core/store/tables";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { type Column, type Resource, systemCall } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import { onCluster } from "#runtime/controller/leader";
import { sccAdmission } from "./admission.ts";
import { rangeAllocator, startRangeAllocator } from "./range-allocator.ts";
import { rangesOf } from "./ranges.ts";
import { sccRights } from "./rights.ts";
import { type Scc, Sccs, sccSchema } from "./schema.ts";
import { STOCK_SCCS } from "./stock.ts";

const SelfReviews = clusterKind<SelfSubjectReview>("authentication.k8s.io/v1", "SelfSubjectReview");

const listed = (items: string[] | undefined) => (items?.length ? items.join(",") : "<none>");

const COLUMNS: Column<Scc>[] = [
  { name: "Priv", cell: (scc) => String(scc.allowPrivilegedContainer) },
  { name: "Caps", cell: (scc) => listed(scc.allowedCapabilities) },
  { name: "SELinux", cell: (scc) => scc.seLinuxContext.type },
  { name: "RunAsUser", cell: (scc) => scc.runAsUser.type },
  { name: "FSGroup", cell: (scc) => scc.fsGroup.type },
  { name: "SupGroup", cell: (scc) => scc.supplementalGroups.type },
  { name: "Priority", cell: (scc) => scc.priority ?? "<none>" },
  { name: "ReadOnlyRootFS", cell: (scc) => String(scc.readOnlyRootFilesystem) },
  { name: "Volumes", cell: (scc) => listed(scc.volumes) },
];

/** Serves the constraints, puts back a stock one that is missing, and gives projects their ranges. */
export async function feature({ context, cluster }: FeatureDependencies): Promise<Feature> {
  const storage = new StoredObjects(Sccs, context);
  // Alone they only need to be listable: otherwise `oc adm prune auth` leaves a user's groups alone.
  for (const scc of cluster ? STOCK_SCCS : []) {
    if (await storage.table.get(context.store.db, keyOf(scc))) continue;
    await storage.create(systemCall(), scc).catch(ignore("AlreadyExists"));
  }
  const resource: Resource<Scc> = { type: Sccs, schema: sccSchema, storage, shortNames: ["scc"], columns: COLUMNS };
  return { resources: [resource], controllers: [onCluster(startRangeAllocator)] };
}

/** What admission asks about a pod. */
export async function sccAdmissionOf(context: Context, cluster: Cluster) {
  const { store, authority } = context;
  const sccs = new StoredObjects(Sccs, context);
  const cache = new ReadCache<Scc[]>(store, 1000);
  const readAll = async (db: Db) => ({ value: await sccs.table.list(db), topics: [sccs.table.topic] });
  const { status } = await cluster.kube.create(SelfReviews, {});
  const withRanges = rangeAllocator(context, cluster);
  return sccAdmission({
    listSccs: async () => (await cache.get("", readAll)) ?? [],
    findRanges: (project) => withRanges(project).then(rangesOf),
    mayUse: sccRights(authority, cluster),
    serverName: status?.userInfo?.username ?? "",
  });
}
