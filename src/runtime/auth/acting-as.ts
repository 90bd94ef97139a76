import type { IncomingMessage } from "node:http";
import { StatusError } from "#core/kinds/status";
import { type Action, ANONYMOUS_USER, type Authority, authorize, type User } from "./authority.ts";
import { userInHeaders } from "./front-proxy.ts";
import { serviceAccountOf, serviceAccountUser } from "./service-account.ts";

const HEADERS = {
  userHeaders: ["impersonate-user"],
  uidHeaders: ["impersonate-uid"],
  groupHeaders: ["impersonate-group"],
  extraPrefixes: ["impersonate-extra-"],
};

/** Whom a request acts as: its caller, or by Kubernetes' rules the user that `oc --as` names, if the caller may. */
export async function actingUser(authority: Authority, caller: User, request: IncomingMessage): Promise<User> {
  if (!Object.keys(request.headers).some((name) => name.startsWith("impersonate-"))) return caller;
  const target = userInHeaders(request, HEADERS);
  if (!target) throw new StatusError("BadRequest", "to impersonate a group, a UID or an extra, name a user too");
  for (const right of rightsToBe(target)) await authorize(authority, caller, { verb: "impersonate", ...right });
  return { ...target, groups: groupsOf(target), impersonator: caller };
}

function rightsToBe({ name, uid, groups, extra = {} }: User): Omit<Action, "verb">[] {
  const account = serviceAccountOf(name);
  const group = "authentication.k8s.io";
  return [
    account ? { group: "", resource: "serviceaccounts", ...account } : { group: "", resource: "users", name },
    ...groups.map((name) => ({ group: "", resource: "groups", name })),
    ...(uid ? [{ group, resource: "uids", name: uid }] : []),
    ...Object.entries(extra).flatMap(([subresource, values]) =>
      values.map((name) => ({ group, resource: "userextras", subresource, name })),
    ),
  ];
}

function groupsOf({ name, groups }: User): string[] {
  const account = serviceAccountOf(name);
  if (account && groups.length === 0) return serviceAccountUser(account.namespace, account.name).groups;
  if (groups.includes("system:unauthenticated")) return groups;
  return [...new Set([...groups, name === ANONYMOUS_USER.name ? "system:unauthenticated" : "system:authenticated"])];
}
