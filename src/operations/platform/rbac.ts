import type { PolicyRule, Subject } from "kubernetes-types/rbac/v1.js";
import { ClusterRoleBindings, ClusterRoles, RoleBindings } from "#core/kinds/kubernetes";
import { AGGREGATED, BINDINGS, RBAC, type StockBinding, SUPERUSER } from "#runtime/auth/roles";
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
    clusterReader(),
    ...BINDINGS.map((stock) => binding({ ...stock, subjects: stock.subjects.map(mapSubject) })),
  ];
}

/** Lets a `sudoer` act with `--as=system:admin` alone. In another's cluster that name could be anyone's. */
export function superuserBinding(): KubeManifest {
  const subjects = [{ apiGroup: RBAC, kind: "User", name: SUPERUSER }];
  return binding({ name: "berth:superuser", role: "cluster-admin", subjects });
}

/** Many a cluster has a role of this name, and keeps it. */
function clusterReader(): KubeManifest {
  const clusterRoleSelectors = ["cluster-reader", "view"].map((name) => ({
    matchLabels: { [`${RBAC}/aggregate-to-${name}`]: "true" },
  }));
  const object = { metadata: { name: "cluster-reader" }, aggregationRule: { clusterRoleSelectors } };
  return { ...manifest(ClusterRoles, object), onlyIfAbsent: true };
}

function role(name: string, rules: PolicyRule[], labels?: Record<string, string>): KubeManifest {
  return manifest(ClusterRoles, { metadata: { name, labels }, rules });
}

function binding({ name, namespace, role, subjects, editable }: StockBinding): KubeManifest {
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: role };
  const object = { metadata: { name, namespace }, roleRef, subjects };
  return { type: namespace ? RoleBindings : ClusterRoleBindings, object, onlyIfAbsent: editable };
}
