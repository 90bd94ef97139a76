import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { adoptStoredGrants } from "./adoption.ts";
import { type FrontDoor, INSTALLED_PREFIX } from "./front-door.ts";
import { grantBindings } from "./grant-bindings.ts";
import { grantResource } from "./grants.ts";
import { passwordResource } from "./passwords.ts";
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
  frontDoor,
}: FeatureDependencies & { policy: RolePolicy; frontDoor: FrontDoor | undefined }): Promise<Feature> {
  if (cluster) await adoptStoredGrants(context, policy);
  // An installation may have had its front door open, and may open it again.
  const prefixes = new Set([frontDoor?.prefix ?? "", ...(mode === "installed" ? [INSTALLED_PREFIX] : [])]);
  return {
    resources: [
      userResource(context, policy, (name) => [...prefixes].map((prefix) => prefix + name), frontDoor?.prefix ?? ""),
      groupResource(context),
      tokenResource(context),
      passwordResource(context, frontDoor),
      grantResource(context, policy, frontDoor),
      ...reviewResources(context, policy, allRoles),
      ...(cluster ? rbacViews(cluster.kube) : grantBindings(policy)),
    ],
    webhooks: cluster && new Map([[TOKEN_WEBHOOK_PATH, tokenWebhook(context)]]),
  };
}
