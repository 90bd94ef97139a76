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

/** These have rights that a project's admin lacks, and so must not be theirs to give. */
export const OPERATOR_ROLES: readonly GrantableRole[] = ["image-pruner", "metrics-reader"];

export type GrantableRole = (typeof GRANTABLE_ROLES)[number];

export function clusterRoleOf(role: GrantableRole): string {
  if (role === "metrics-reader") return `berth:${role}`;
  return role.startsWith("image-") ? `system:${role}` : role;
}

/** From either of its names. */
export function grantableRole(name: string): GrantableRole | undefined {
  return GRANTABLE_ROLES.find((role) => name === role || name === clusterRoleOf(role));
}
