import { ClusterRoles } from "#core/kinds/kubernetes";
import type { ResourceType } from "#core/kinds/objects";
import { fingerprint } from "#core/support/cache";
import { groupBy } from "#core/support/collections";
import { sameJson } from "#core/support/json";
import { notFound, refuseInvalid } from "#runtime/api/errors";
import { checkPreconditions } from "#runtime/api/metadata";
import { pageOf } from "#runtime/api/paging";
import type { Call, Resource } from "#runtime/api/resource";
import { RBAC } from "#runtime/auth/roles";
import { clusterRoleOf } from "./grantable.ts";
import {
  AUTHORIZATION_V1,
  bindingSchema,
  fromRbacBinding,
  namesOf,
  type OpenShiftBinding,
  OpenShiftClusterRoleBindings,
  OpenShiftRoleBindings,
  toRbacBinding,
} from "./openshift-rbac.ts";
import type { RolePolicy } from "./policy.ts";
import { BINDING_COLUMNS } from "./rbac-views.ts";
import { type Grant, grantName } from "./schemas.ts";

/** The grants of one role, in one project or in all. */
interface RoleGrants extends Pick<Grant, "role" | "project"> {
  grants: Grant[];
}

/** With no cluster, grants are shown as bindings, one for each role, so that `oc adm prune auth` can take them away. */
export function grantBindings(policy: RolePolicy): Resource[] {
  return [OpenShiftRoleBindings, OpenShiftClusterRoleBindings].map((type) => bindingResource(policy, type));
}

function bindingResource(policy: RolePolicy, type: ResourceType<OpenShiftBinding>): Resource<OpenShiftBinding> {
  async function inScope({ namespace }: Call): Promise<RoleGrants[]> {
    const all = (await policy.grants()).filter(({ project }) =>
      namespace ? project === namespace : type.namespaced === (project !== undefined),
    );
    const byRole = groupBy(all, ({ project, role }) => `${project} ${role}`);
    return [...byRole.values()].map((grants) => ({ ...(grants[0] as Grant), grants }));
  }

  async function named(call: Call): Promise<RoleGrants> {
    const found = (await inScope(call)).find(({ role }) => clusterRoleOf(role) === call.name);
    if (!found) throw notFound(type, call.name);
    return found;
  }

  function show({ role, project, grants }: RoleGrants): OpenShiftBinding {
    const name = clusterRoleOf(role);
    const metadata = { namespace: project, name, resourceVersion: fingerprint(grants) };
    const roleRef = { apiGroup: RBAC, kind: ClusterRoles.kind, name };
    const binding = fromRbacBinding({ metadata, roleRef, subjects: grants });
    return { apiVersion: AUTHORIZATION_V1, kind: type.kind, ...binding };
  }

  return {
    type,
    schema: bindingSchema,
    columns: BINDING_COLUMNS,
    storage: {
      get: async (call) => show(await named(call)),
      list: async (call, query) => pageOf((await inScope(call)).map(show), "0", query),

      async update(call, edit) {
        const before = await named(call);
        const [current, sent] = [show(before), await edit(show(before))];
        checkPreconditions(type, current, sent.metadata);
        const { subjects = [] } = toRbacBinding(sent, call.warn, current);
        const { userNames = [], groupNames = [] } = namesOf(subjects, call.namespace);
        const wanted = new Set([
          ...userNames.map((name) => grantName({ ...before, kind: "User", name })),
          ...groupNames.map((name) => grantName({ ...before, kind: "Group", name })),
        ]);
        const kept = before.grants.filter((grant) => wanted.has(grantName(grant)));
        const rest = ({ roleRef, metadata }: OpenShiftBinding) => [roleRef, metadata?.labels, metadata?.annotations];
        const onlyRemoves = kept.length === wanted.size && sameJson(rest(sent), rest(current));
        const message = "with no cluster, subjects can only be taken out; give a role with berth user grant";
        refuseInvalid(type, call.name, onlyRemoves ? [] : [{ field: "subjects", message }]);
        for (const grant of before.grants) if (!call.dryRun && !kept.includes(grant)) await policy.revoke(grant);
        return show({ ...before, grants: kept });
      },
    },
  };
}
