import { ObjectTable } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { DAY } from "#core/support/duration";
import type { RepositoryName } from "./registry-names.ts";
import type { Repository } from "./repositories.ts";
import { type HistoryItem, latestEventIds } from "./tags.ts";

// Buildah caches each step of a Dockerfile as an image, tagged with a hash of the step.

/** The namespace with a repository of cached steps for each BuildConfig. It is no project, so users do not see it. */
export const BUILD_CACHE_NAMESPACE = "openshift-build-cache";

export const MAX_CACHED_STEPS = 100;
export const MAX_CACHE_AGE_MS = 7 * DAY;

const buildConfigs = new ObjectTable("buildconfigs.build.openshift.io");

export function cacheRepository(project: string, buildConfigUid: string): RepositoryName {
  return { project: BUILD_CACHE_NAMESPACE, stream: `${project}.${buildConfigUid}` };
}

/** The project and the BuildConfig's UID of a cache repository. Undefined for any other repository. */
export function cacheOwnerOf({ project, stream }: RepositoryName): { project: string; uid: string } | undefined {
  const [, owner, uid] = stream.match(/^([^.]+)\.(.+)$/) ?? [];
  return project === BUILD_CACHE_NAMESPACE && owner && uid ? { project: owner, uid } : undefined;
}

/** Whether the cache's BuildConfig exists. A new project or BuildConfig of the same name inherits no cache. */
export async function isLiveCache(db: Db, repository: RepositoryName): Promise<boolean> {
  const owner = cacheOwnerOf(repository);
  const configs = owner ? await buildConfigs.list(db, { namespace: owner.project }) : [];
  return configs.some(({ metadata }) => metadata?.uid === owner?.uid);
}

/** The tags beyond the limits of number and age. */
export function staleSteps(history: Pick<HistoryItem, "id" | "tag" | "createdAt">[], now: number): string[] {
  const young = history.filter(({ createdAt }) => now - createdAt < MAX_CACHE_AGE_MS).sort((a, b) => b.id - a.id);
  const kept = new Set(young.slice(0, MAX_CACHED_STEPS).map(({ tag }) => tag));
  return [...new Set(history.map(({ tag }) => tag))].filter((tag) => !kept.has(tag));
}

/** A cache keeps no history: only the events that a pull, a hold or a restore still reads. */
export async function forgetCacheEvents({ db }: Tx, repository: Repository): Promise<void> {
  const { id } = repository;
  await db.deleteFrom("image_events").where("repository_id", "=", id).execute();

  const events = db.deleteFrom("tag_events").where("repository_id", "=", id);
  // Older events are deleted first, or one of them would become the latest and bring its tag back.
  await events.where("id", "not in", latestEventIds(db, repository)).execute();
  const present = db.selectFrom("repository_images").select("digest").where("repository_id", "=", id);
  await events.where("action", "=", "deleted").where("digest", "not in", present).execute();
}

/** Removes the last trace of a cache whose BuildConfig is gone, once a prune has taken all its content. */
export async function removeEmptyCache({ db }: Tx, repository: Repository): Promise<void> {
  const { id } = repository;
  for (const table of ["repository_images", "repository_blobs", "tags"] as const) {
    const rows = db.selectFrom(table).select("repository_id").where("repository_id", "=", id);
    if (await rows.limit(1).executeTakeFirst()) return;
  }
  if (await isLiveCache(db, repository)) return;
  for (const table of ["tag_events", "image_events", "deleted_streams"] as const)
    await db.deleteFrom(table).where("repository_id", "=", id).execute();
  await db.deleteFrom("repositories").where("id", "=", id).execute();
}
