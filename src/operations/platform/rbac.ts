import type { PolicyRule, Subject } from "kubernetes-types/rbac/v1.js";
import { ClusterRoleBindings, ClusterRoles, RoleBindings } from "#core/kinds/kubernetes";
import { AGGREGATED, BINDINGS, RBAC, ROLES, type StockBinding } from "#runtime/auth/roles";
import type { Manifest } from "./manifest.ts";

/** The roles and bindings of src/runtime/auth/roles.ts, as a cluster's objects. `standIn` says who a subject is in that cluster. */
export function rbacManifests(standIn = (subject: Subject) => subject): Manifest[] {
  return [
    ...Object.entries(ROLES).map(([name, rules]) => role(name, rules)),
    ...Object.entries(AGGREGATED).map(([into, rules]) =>
      role(`berth:aggregate-to-${into}`, rules, { [`${RBAC}/aggregate-to-${into}`]: "true" }),
    ),
    ...BINDINGS.map((stock) => binding({ ...stock, subjects: stock.subjects.map(standIn) })),
  ];
}

function role(name: string, rules: PolicyRule[], labels?: Record<string, string>): Manifest {
  const object = { metadata: { name, labels }, rules };
  return { type: ClusterRoles, object };
}

function binding({ name, namespace, role, subjects, editable }: StockBinding): Manifest {
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: role };
  const object = { metadata: { name, namespace }, roleRef, subjects };
  return { type: namespace ? RoleBindings : ClusterRoleBindings, object, onlyIfAbsent: editable };
}
