/** The stock roles, by the names that `berth user grant` takes. */
export const GRANTABLE_ROLES = [
  "admin",
  "edit",
  "view",
  "image-puller",
  "image-pusher",
  "image-builder",
  "image-pruner",
] as const;

export type GrantableRole = (typeof GRANTABLE_ROLES)[number];

export function clusterRoleOf(role: GrantableRole): string {
  return role.startsWith("image-") ? `system:${role}` : role;
}

/** From either of its names. */
export function grantableRole(name: string): GrantableRole | undefined {
  return GRANTABLE_ROLES.find((role) => name === role || name === clusterRoleOf(role));
}
