import type { Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import { grantResource } from "./grants.ts";
import type { Policy } from "./policy.ts";
import { reviewResources } from "./reviews.ts";
import { tokenResource } from "./tokens.ts";
import { groupResource, userResource } from "./users.ts";

/** Users, groups, tokens, grants and access reviews. With `onlyOwnUsers`, no cluster brings identities of its own. */
export function userApi(context: Context, policy: Policy, onlyOwnUsers: boolean): Resource[] {
  return [
    userResource(context, policy),
    groupResource(context),
    tokenResource(context),
    grantResource(context, policy, onlyOwnUsers),
    ...reviewResources(context, policy),
  ];
}
