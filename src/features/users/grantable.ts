/** The stock roles, by the names that `berth user grant` takes. */
export const GRANTABLE_ROLES = [
  "admin",
  "edit",
  "view",
  "image-puller",
  "image-pusher",
  "image-builder",
  "image-pruner",
  "metrics-reader",
] as const;

/** The roles with rights that a project's admin lacks, and so may not grant. */
export const OPERATOR_ROLES: readonly GrantableRole[] = ["image-pruner", "metrics-reader"];

export type GrantableRole = (typeof GRANTABLE_ROLES)[number];

export function clusterRoleOf(role: GrantableRole): string {
  if (role === "metrics-reader") return `berth:${role}`;
  return role.startsWith("image-") ? `system:${role}` : role;
}

/** Finds a role by its short name or by its ClusterRole's. */
export function grantableRole(name: string): GrantableRole | undefined {
  return GRANTABLE_ROLES.find((role) => name === role || name === clusterRoleOf(role));
}
