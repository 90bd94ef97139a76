import { createHash, timingSafeEqual } from "node:crypto";
import { StatusError } from "../kube/status.ts";

export interface User {
  name: string;
  uid?: string;
  groups: string[];
  extra?: Record<string, string[]>;
}

/** Something that a user may or may not do, as RBAC describes it. With no namespace it means "in all of them". */
export interface Action {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

/** Decides who a caller is and what they may do: the cluster when there is one, else Berth itself. */
export interface Authority {
  authenticate(token: string): Promise<User | undefined>;
  allows(user: User, action: Action): Promise<boolean>;
}

/** The server itself, when a controller acts. */
export const SYSTEM_USER: User = { name: "system:berth", groups: ["system:masters"] };

/** Kubernetes lets this group do everything, without consulting any role. */
export function isMaster({ groups }: User): boolean {
  return groups.includes("system:masters");
}

export async function authorize(authority: Authority, user: User, action: Action): Promise<void> {
  if (await authority.allows(user, action)) return;
  const { verb, group, resource, subresource, namespace, name } = action;
  const subject = `${resource}${group ? `.${group}` : ""}${name ? ` "${name}"` : ""}`;
  const what = `${verb} resource "${resource}${subresource ? `/${subresource}` : ""}" in API group "${group}"`;
  const where = namespace ? `in the namespace "${namespace}"` : "at the cluster scope";
  const message = `${subject} is forbidden: User "${user.name}" cannot ${what} ${where}`;
  throw new StatusError("Forbidden", message, { group, kind: resource, name });
}

/** The authority of a server with no cluster: it knows one user, the administrator. */
export function adminOnlyAuthority(name: string, adminToken: string): Authority {
  const hash = (token: string) => createHash("sha256").update(token).digest();
  const expected = hash(adminToken);
  const admin = { name, groups: ["system:masters", "system:authenticated"] };
  return {
    authenticate: async (token) => (timingSafeEqual(hash(token), expected) ? admin : undefined),
    allows: async (user) => isMaster(user),
  };
}
