import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { adoptStoredGrants } from "./adoption.ts";
import { grantBindings } from "./grant-bindings.ts";
import { grantResource } from "./grants.ts";
import { TOKEN_WEBHOOK_PATH } from "./paths.ts";
import type { RolePolicy } from "./policy.ts";
import { rbacViews } from "./rbac-views.ts";
import { reviewResources } from "./reviews.ts";
import { tokenWebhook } from "./token-webhook.ts";
import { tokenResource } from "./tokens.ts";
import { groupResource, userResource } from "./users.ts";

export async function feature({
  mode,
  context,
  cluster,
  policy,
  allRoles,
}: FeatureDependencies & { policy: RolePolicy }): Promise<Feature> {
  if (cluster) await adoptStoredGrants(context, policy);
  // Any other cluster brings identities of its own.
  const onlyOwnUsers = mode === "local" || mode === "alone";
  return {
    resources: [
      userResource(context, policy),
      groupResource(context),
      tokenResource(context),
      grantResource(context, policy, onlyOwnUsers),
      ...reviewResources(context, policy, allRoles),
      ...(cluster ? rbacViews(cluster.kube) : grantBindings(policy)),
    ],
    webhooks: cluster && new Map([[TOKEN_WEBHOOK_PATH, tokenWebhook(context)]]),
  };
}
