import { isSystemNamespace } from "#core/images/projects";
import { ANONYMOUS_USER, type User } from "./authority.ts";
import { serviceAccountOf } from "./service-account.ts";

/** Whose share of the server a user's work takes. A project's service accounts have one, since more are easily made. */
export function flowOf({ name }: User): string {
  const namespace = serviceAccountOf(name)?.namespace;
  return namespace && !isSystemNamespace(namespace) ? `system:serviceaccounts:${namespace}` : name;
}

/** Whether this is a part of Kubernetes or of Berth, such as a controller, a node or a router. */
export function isSystemUser({ name }: User): boolean {
  const account = serviceAccountOf(name);
  if (account) return isSystemNamespace(account.namespace);
  return /^(system|berth):/.test(name) && name !== ANONYMOUS_USER.name;
}
