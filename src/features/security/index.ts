import type { SelfSubjectReview } from "kubernetes-types/authentication/v1.js";
import { keyOf, resourceType } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { ReadCache, type Reading } from "#core/store/read-cache";
import type { Db } from "#core/store/tables";
import { type Column, type Resource, systemCall } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import { PodJudge } from "./pod-judge.ts";
import { startRangeAllocator } from "./range-allocator.ts";
import { sccRights } from "./rights.ts";
import { type Scc, Sccs, sccSchema } from "./schema.ts";
import { STOCK_SCCS } from "./stock.ts";

export interface Security {
  resource: Resource<Scc>;
  judge: PodJudge;
}

const SelfReviews = resourceType<SelfSubjectReview>(
  "authentication.k8s.io/v1",
  "SelfSubjectReview",
  "selfsubjectreviews",
  "cluster",
);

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

export function sccResource(storage: StoredObjects<Scc>): Resource<Scc> {
  return { type: Sccs, schema: sccSchema, storage, shortNames: ["scc"], columns: COLUMNS };
}

/** Serves the constraints, puts back a stock one that is missing, and gives projects their ranges. */
export async function startSecurity(context: Context, cluster: Cluster): Promise<Security> {
  const { store, authority } = context;
  const sccs = new StoredObjects(Sccs, context);
  for (const scc of STOCK_SCCS) {
    if (await sccs.table.get(store.db, keyOf(scc))) continue;
    await sccs.create(systemCall(), scc).catch(ignore("AlreadyExists"));
  }
  const cache = new ReadCache<Scc[]>(store, 1000);
  const readAll = async (db: Db): Promise<Reading<Scc[]>> => ({
    value: await sccs.table.list(db),
    topics: [sccs.table.topic],
  });
  const { status } = await cluster.kube.create(SelfReviews, {});
  return {
    resource: sccResource(sccs),
    judge: new PodJudge({
      listSccs: async () => (await cache.get("", readAll)) ?? [],
      findRanges: startRangeAllocator(context, cluster),
      mayUse: sccRights(authority, cluster),
      serverName: status?.userInfo?.username ?? "",
    }),
  };
}
