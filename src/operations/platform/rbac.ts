import type { PolicyRule, Subject } from "kubernetes-types/rbac/v1.js";
import { ClusterRoleBindings, ClusterRoles, RoleBindings } from "#core/kinds/kubernetes";
import { AGGREGATED, BINDINGS, RBAC, type StockBinding } from "#runtime/auth/roles";
import { ROLES } from "#server/features";
import { type KubeManifest, manifest } from "./kube-manifest.ts";

/** Berth's roles and bindings, as a cluster's objects. `mapSubject` says who a subject is in that cluster. */
export function rbacManifests(mapSubject = (subject: Subject) => subject): KubeManifest[] {
  return [
    ...Object.entries(ROLES).map(([name, rules]) =>
      AGGREGATED.includes(name)
        ? role(`berth:aggregate-to-${name}`, rules, { [`${RBAC}/aggregate-to-${name}`]: "true" })
        : role(name, rules),
    ),
    ...BINDINGS.map((stock) => binding({ ...stock, subjects: stock.subjects.map(mapSubject) })),
  ];
}

function role(name: string, rules: PolicyRule[], labels?: Record<string, string>): KubeManifest {
  return manifest(ClusterRoles, { metadata: { name, labels }, rules });
}

function binding({ name, namespace, role, subjects, editable }: StockBinding): KubeManifest {
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: role };
  const object = { metadata: { name, namespace }, roleRef, subjects };
  return { type: namespace ? RoleBindings : ClusterRoleBindings, object, onlyIfAbsent: editable };
}
