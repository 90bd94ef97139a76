import { StatusError } from "#core/kinds/status";
import type { Call } from "#runtime/api/resource";
import type { Authority } from "#runtime/auth/authority";
import { Builds, type CommonSpec } from "../schema.ts";

/** As in OpenShift, each strategy is a right of its own, which a cluster's owner can take from people. */
export async function authorizeStrategy(authority: Authority, call: Call, { strategy }: CommonSpec): Promise<void> {
  const { user, namespace } = call;
  const subresource = strategy.dockerStrategy ? "docker" : "source";
  const action = { verb: "create", group: Builds.group, resource: Builds.plural, subresource, namespace };
  if (await authority.allows(user, action)) return;
  const why = `it needs the role system:build-strategy-${subresource}`;
  throw new StatusError("Forbidden", `build strategy ${strategy.type} is not allowed for ${user.name}: ${why}`);
}
