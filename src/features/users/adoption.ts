import { ADOPTED_FROM } from "#core/images/projects";
import { keyOf } from "#core/kinds/objects";
import type { Context } from "#runtime/controller/context";
import type { RolePolicy } from "./policy.ts";
import { grantName } from "./schemas.ts";
import { storedGrants } from "./stored-policy.ts";

/** Turns the grants that were made with no cluster into its role bindings, which alone count from then on. */
export async function adoptStoredGrants(
  { store, findNamespace, log }: Pick<Context, "store" | "findNamespace" | "log">,
  cluster: RolePolicy,
): Promise<void> {
  /** Someone else's namespace may have the name that a project had. */
  async function isSameProject(project: string, uid: string | undefined): Promise<boolean> {
    const { metadata } = (await findNamespace(project)) ?? {};
    if (!metadata || metadata.deletionTimestamp) return false;
    return uid === metadata.uid || uid === metadata.annotations?.[ADOPTED_FROM];
  }

  for (const stored of await storedGrants.list(store.db)) {
    const { spec, projectUid } = stored;
    if (!spec.project || (await isSameProject(spec.project, projectUid))) await cluster.grant(spec);
    else log.warn(`dropped the grant ${grantName(spec)}: in this cluster, ${spec.project} is not that project`);
    await store.write((tx) => storedGrants.remove(tx, keyOf(stored)));
  }
}
