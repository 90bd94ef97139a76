import type { Db } from "#core/store/tables";
import { forbidden } from "#runtime/api/errors";
import type { Call } from "#runtime/api/resource";
import type { User } from "#runtime/auth/authority";
import { serviceAccountOf } from "#runtime/auth/service-account";
import { buildNameOfPod } from "./names.ts";
import { isOver } from "./phases.ts";
import { type Build, Builds } from "./schema.ts";
import { accountOf } from "./spec.ts";
import { buildTable } from "./tables.ts";

/** The unfinished build whose pod a request comes from. Kubernetes vouches for the pod that a token is bound to. */
export async function buildOfCaller(db: Db, { name: user, extra = {} }: User): Promise<Build | undefined> {
  const account = serviceAccountOf(user);
  const name = buildNameOfPod(extra["authentication.kubernetes.io/pod-name"]?.[0] ?? "");
  const build = account && name ? await buildTable.get(db, { ...account, name }) : undefined;
  return build && !isOver(build) && accountOf(build.spec) === account?.name ? build : undefined;
}

/** For the subresources that no role gives a right to: the token of the build's own pod does. */
export async function requireOwnPod(db: Db, { user, namespace, name }: Call, action: string): Promise<Build> {
  const build = await buildOfCaller(db, user);
  if (build && build.metadata?.namespace === namespace && build.metadata?.name === name) return build;
  throw forbidden(Builds, name, `only the build's own pod may ${action}`);
}

/** What a tag's history records as `via` for a push by a build's pod. Undefined for anyone else. */
export async function viaOfPush(db: Db, user: User): Promise<string | undefined> {
  const { metadata } = (await buildOfCaller(db, user)) ?? {};
  return metadata && `build ${metadata.namespace}/${metadata.name}`;
}
