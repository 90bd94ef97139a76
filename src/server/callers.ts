import type { IncomingMessage } from "node:http";
import { StatusError } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { tokenOf } from "#core/support/http";
import { standaloneAuthority, withStoredUsers } from "#features/users/authorities";
import { StoredPolicy } from "#features/users/stored-policy";
import { badRequest } from "#runtime/api/errors";
import { type Action, type Authority, authorize, type User } from "#runtime/auth/authority";
import { ClusterAuthority } from "#runtime/auth/cluster-authority";
import { type FrontProxy, forwardedUser } from "#runtime/auth/front-proxy";
import type { Context } from "#runtime/controller/context";
import { withCopyPulls } from "#services/registry/access";
import { ROLES } from "./features.ts";

// Who a caller is, and who decides what they may do.

export function authorityOf(
  context: Pick<Context, "store" | "findNamespace">,
  cluster: Cluster | undefined,
  adminToken: string,
): Authority {
  const base = cluster
    ? new ClusterAuthority(cluster.kube)
    : standaloneAuthority(new StoredPolicy(context, ROLES), adminToken);
  return withCopyPulls(withStoredUsers(context.store, base));
}

export function identifier(authority: Authority, proxy: FrontProxy | undefined) {
  return async (request: IncomingMessage): Promise<User | undefined> => {
    const forwarded = proxy && forwardedUser(request, proxy);
    if (forwarded) return forwarded;
    // Ignored, `oc --as` would act with the caller's own, greater rights.
    if (request.headers["impersonate-user"]) throw badRequest("only a cluster's API server can act as another user");
    return authority.authenticate(tokenOf(request) ?? "");
  };
}

/** For a path outside the API, which is asked directly and so with a token. */
export async function authorizeBearer(authority: Authority, request: IncomingMessage, action: Action): Promise<void> {
  const user = await authority.authenticate(tokenOf(request) ?? "");
  if (!user) throw new StatusError("Unauthorized", "this needs a valid token");
  await authorize(authority, user, action);
}
