import { timingSafeEqual } from "node:crypto";
import type { Store } from "#core/store/store";
import { ADMIN_USER, type Authority, isMaster, MASTERS } from "#runtime/auth/authority";
import type { FrontDoor } from "./front-door.ts";
import type { RolePolicy } from "./policy.ts";
import { permits } from "./rbac.ts";
import { isUserToken, tokenAuthenticator } from "./tokens.ts";

/** The authority of a server with no cluster. By itself it knows only the administrator. */
export function standaloneAuthority(policy: RolePolicy, adminToken: () => string): Authority {
  const isSame = (a: Buffer, b: Buffer) => a.length === b.length && timingSafeEqual(a, b);
  const admin = { name: ADMIN_USER, groups: [MASTERS, "system:authenticated"] };
  return {
    authenticate: async (token) => (isSame(Buffer.from(token), Buffer.from(adminToken())) ? admin : undefined),
    allows: async (user, action) => isMaster(user) || permits(await policy.bindings(action.namespace), user, action),
  };
}

/** Adds the users in the store. Their tokens never go to the cluster, whose cache would outlast a revocation. */
export function withStoredUsers(store: Store, authority: Authority, frontDoor: FrontDoor | undefined): Authority {
  const authenticateUser = tokenAuthenticator(store, frontDoor);
  return {
    authenticate: (token) => (isUserToken(token) ? authenticateUser(token) : authority.authenticate(token)),
    allows: (user, action) => authority.allows(user, action),
  };
}
