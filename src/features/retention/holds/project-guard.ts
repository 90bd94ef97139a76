import type { Namespace } from "kubernetes-types/core/v1.js";
import { digestsOf } from "#core/images/digest";
import type { Holder } from "#core/images/holder";
import { type Hold, resolveHolds } from "#core/images/holds";
import { statesOf } from "#core/images/images";
import { listRepositories, type Repository } from "#core/images/repositories";
import { Namespaces } from "#core/kinds/kubernetes";
import type { Db } from "#core/store/tables";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { fairPace } from "#core/support/fair-queue";
import { unlessAborted } from "#core/support/wait";
import { forbidden } from "#runtime/api/errors";
import type { Call } from "#runtime/api/resource";
import { SYSTEM_USER } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import { nameHolders } from "#runtime/auth/hold-visibility";
import type { Context } from "#runtime/controller/context";
import type { RefreshHolds } from "#services/holds/refresh";

/** An annotation that lifts the guard. It takes the right to edit the namespace, which a project's admin lacks. */
const FORCE_DELETE = "berth.dev/force-delete";

/** How long the holds may take to refresh: well inside the webhook's time-out. */
const REFRESH_MS = 8 * SECOND;

type Deleter = Pick<Call, "user" | "warn" | "dryRun">;

/** Refuses the deletion of a project whose images are needed outside it: they could no longer be pulled. */
export function projectGuard(context: Context, refreshHolds: RefreshHolds) {
  const { store, authority, log } = context;
  return async ({ metadata = {} }: Namespace, { user, warn, dryRun }: Deleter): Promise<void> => {
    const { name: project = "", uid, annotations, deletionTimestamp } = metadata;
    const repositories = uid && !deletionTimestamp ? await listRepositories(store.db, uid) : [];
    if (repositories.length === 0) return;

    await unlessAborted(refreshHolds(SYSTEM_USER), AbortSignal.timeout(REFRESH_MS)).catch((error: unknown) => {
      log.warn({ project }, `cannot refresh the holds: ${messageOf(error)}`);
      warn("part of the cluster could not be seen, so only the known users of its images were counted");
    });

    const holds: Hold[] = [];
    const guesses: Hold[] = [];
    const pace = fairPace(flowOf(user));
    for (const repository of repositories) {
      await pace();
      for (const hold of await holdsOnPresentImages(store.db, repository, store.now())) {
        if (await outlives(context, hold.holder, project)) (hold.guess ? guesses : holds).push(hold);
      }
    }
    if (guesses.length > 0)
      warn(`the images of ${project} may be in use by ${await nameHolders(authority, user, guesses)}`);
    if (holds.length === 0) return;
    const users = await nameHolders(authority, user, holds);
    if (annotations?.[FORCE_DELETE] !== "true") {
      const force = `a cluster admin can force it after: kubectl annotate namespace ${project} ${FORCE_DELETE}=true`;
      throw forbidden(Namespaces, project, `its images are in use by ${users}; ${force}`);
    }
    warn(`the images of ${project} can no longer be pulled by their users: ${users}`);
    if (!dryRun) log.warn({ project, user: user.name, users }, "a project whose images are in use is deleted by force");
  };
}

async function holdsOnPresentImages(db: Db, repository: Repository, now: number): Promise<Hold[]> {
  const holds = await resolveHolds(db, repository, now);
  const present = await statesOf(db, repository, digestsOf(holds));
  return holds.filter(({ digest }) => present.has(digest));
}

/** Whether a holder will still need its image once the project is gone. */
async function outlives(
  { findNamespace }: Context,
  { cluster, resource, namespace, name }: Holder,
  project: string,
): Promise<boolean> {
  if (cluster) return true;
  // Declared holds and the platform's are kept in the image's project, but speak for users elsewhere.
  if (resource.endsWith(".berth.dev")) return true;
  const home = resource === Namespaces.plural ? name : namespace;
  if (!home) return true;
  const found = home === project ? undefined : await findNamespace(home);
  return found !== undefined && !found.metadata?.deletionTimestamp;
}
