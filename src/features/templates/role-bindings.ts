import type { JsonObject } from "#core/support/json";
import { AUTHORIZATION_V1, bindingSchema, toRbacBinding } from "#features/users/openshift-rbac";
import { withoutNulls } from "#runtime/api/decode";
import { RBAC } from "#runtime/auth/roles";

/**
 * Gives OpenShift's RoleBinding and ClusterRoleBinding in Kubernetes' spelling. Any other object is given back as it
 * is, and so is a binding that is wrong or earns a warning, for the API to say so when it is created.
 */
export function withKubernetesBinding(object: JsonObject): JsonObject {
  const { apiVersion, kind, metadata } = object;
  if (apiVersion !== AUTHORIZATION_V1 || (kind !== "RoleBinding" && kind !== "ClusterRoleBinding")) return object;
  const { data } = bindingSchema.safeParse(withoutNulls(object));
  const warnings: string[] = [];
  const binding = data && toRbacBinding(data, (text) => warnings.push(text));
  return binding && warnings.length === 0 ? { apiVersion: `${RBAC}/v1`, kind, ...binding, metadata } : object;
}
