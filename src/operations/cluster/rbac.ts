import type { ClusterRole, ClusterRoleBinding } from "kubernetes-types/rbac/v1.js";
import { ClusterRoleBindings, ClusterRoles } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { AGENT_RULES } from "#features/network-policy/agent";
import { RBAC } from "#runtime/auth/roles";
import { DNS_USER, KUBELET_CLIENT, POLICY_USER } from "./credentials.ts";

const DNS_ROLE: ClusterRole = {
  metadata: { name: DNS_USER },
  rules: [
    { apiGroups: [""], resources: ["services", "endpoints", "namespaces"], verbs: ["list", "watch"] },
    { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: ["list", "watch"] },
  ],
};

/** Binds roles to the parts for which Kubernetes has no binding of its own. */
export async function grantPartsTheirRoles(kube: KubeClient): Promise<void> {
  await Promise.all([
    kube.apply(ClusterRoles, DNS_ROLE),
    kube.apply(ClusterRoleBindings, binding(DNS_USER, DNS_USER)),
    kube.apply(ClusterRoles, { metadata: { name: POLICY_USER }, rules: AGENT_RULES }),
    kube.apply(ClusterRoleBindings, binding(POLICY_USER, POLICY_USER)),
    kube.apply(ClusterRoleBindings, binding(KUBELET_CLIENT, "system:kubelet-api-admin")),
  ]);
}

function binding(user: string, role: string): ClusterRoleBinding {
  return {
    metadata: { name: user },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
    subjects: [{ apiGroup: RBAC, kind: "User", name: user }],
  };
}
