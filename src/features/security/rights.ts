import { LRUCache } from "lru-cache";
import { ClusterRoleBindings, ClusterRoles, RoleBindings, Roles } from "#core/kinds/kubernetes";
import type { ResourceType } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import { identityOnly } from "#core/kube/informer";
import { SECOND } from "#core/support/duration";
import type { Authority, User } from "#runtime/auth/authority";
import { nameOf, type Scc, Sccs } from "./schema.ts";

export type MayUse = (user: User, scc: Scc, project: string) => Promise<boolean>;

const RBAC_TYPES: ResourceType[] = [Roles, RoleBindings, ClusterRoles, ClusterRoleBindings];

/** How long the API server's authorizer may lag behind a change that Berth has already seen. */
const SETTLE_MS = SECOND;

/**
 * Nearly every pod is first refused `anyuid`, and asking each time would double the cost of admitting it. So a refusal
 * is kept, but only until any role or binding changes: a grant works at once.
 */
export function sccRights(authority: Authority, cluster: Cluster): MayUse {
  const refusals = new LRUCache<string, true>({ max: 10_000, ttl: 30 * SECOND });
  let changedAt = 0;
  for (const type of RBAC_TYPES) {
    cluster.informer(type, { trim: identityOnly }).onChange(() => {
      changedAt = performance.now();
      if (refusals.size > 0) refusals.clear();
    });
  }

  return async (user, scc, namespace) => {
    if (scc.users?.includes(user.name) || scc.groups?.some((group) => user.groups.includes(group))) return true;
    const action = { verb: "use", group: Sccs.group, resource: Sccs.plural, name: nameOf(scc), namespace };
    const key = JSON.stringify([user, action]);
    if (refusals.has(key)) return false;
    const askedAt = performance.now();
    if (await authority.allows(user, action)) return true;
    if (askedAt > changedAt + SETTLE_MS) refusals.set(key, true);
    return false;
  };
}
