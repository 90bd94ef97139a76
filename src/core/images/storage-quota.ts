import { sql } from "kysely";
import { checkQuota, type Limit, LimitExceeded } from "#core/store/limits";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { formatBytes } from "#core/support/amounts";
import { inBatches } from "#core/support/pace";
import { BUILD_CACHE_NAMESPACE, cacheOwnerOf } from "./build-cache.ts";
import { isCopyRepository } from "./copies.ts";
import type { Digest } from "./digest.ts";
import { formatRepository, type RepositoryName } from "./registry-names.ts";
import type { ProjectKey, Repository } from "./repositories.ts";
import { imageSizeLimitOf } from "./stream-limits.ts";

// The quota on a project's bytes in the registry. With none, no check makes a query.

/** In a ResourceQuota. */
export const REGISTRY_STORAGE = "berth.dev/registry-storage";

/** A transaction, or the store itself for an early refusal that a transaction will repeat. */
type Reader = Pick<Tx, "db" | "limitsOf">;

/** A blob or a manifest. */
interface Content {
  digest: Digest;
  size: number;
}

/** The bytes of each project as a transaction has left them, so that one with many images adds them up once. */
const tallies = new WeakMap<Reader, Map<string, number>>();

/** A project's quota on bytes also covers its builds' caches. Kept copies have a budget of their own. */
function storageQuotaOf({ limitsOf }: Reader, repository: RepositoryName): (ProjectKey & { limit: Limit }) | undefined {
  const { project } = cacheOwnerOf(repository) ?? repository;
  const limits = limitsOf?.(project);
  const limit = limits?.quotas.get(REGISTRY_STORAGE);
  if (!limits || !limit || isCopyRepository(repository)) return undefined;
  return { project, projectUid: limits.projectUid, limit };
}

/** A condition for the rows of the repositories whose bytes count against a project. */
async function chargedTo(db: Db, { project, projectUid }: ProjectKey) {
  const all = db.selectFrom("repositories").select(["id", "stream"]);
  const caches = all.where("project", "=", BUILD_CACHE_NAMESPACE).where("stream", "like", `${project}.%`);
  const own = (await all.where("project_uid", "=", projectUid).execute()).filter((one) => !isCopyRepository(one));
  const ids = [...own, ...(await caches.execute())].map(({ id }) => sql.lit(id));
  return sql<boolean>`repository_id in (${sql.join(ids.length > 0 ? ids : [sql`null`])})`;
}

const CONTENT_TABLES = [
  { content: "blobs", links: "repository_blobs" },
  { content: "images", links: "repository_images" },
] as const;

/** What a write is about to link to a repository. */
type Additions = Partial<Record<(typeof CONTENT_TABLES)[number]["content"], Content[]>>;

/** The bytes of a project's blobs and manifests, its trash included. What several of its repositories have counts once. */
export async function storedBytes(db: Db, project: ProjectKey): Promise<number> {
  const isCharged = await chargedTo(db, project);
  let total = 0;
  for (const { content, links } of CONTENT_TABLES) {
    const linked = db.selectFrom(links).select("digest").where(isCharged);
    const sum = db.selectFrom(content).select((e) => e.fn.sum<number | null>("size").as("bytes"));
    total += (await sum.where("digest", "in", linked).executeTakeFirstOrThrow()).bytes ?? 0;
  }
  return total;
}

/** The bytes of those blobs or manifests that the project does not have yet. */
async function newBytes(db: Db, project: ProjectKey, additions: Additions): Promise<number> {
  const isCharged = await chargedTo(db, project);
  let total = 0;
  for (const { content, links } of CONTENT_TABLES) {
    const sizes = new Map(additions[content]?.map(({ digest, size }) => [digest, size]));
    const linked = db.selectFrom(links).select("digest").distinct().where(isCharged);
    const known = await inBatches([...sizes.keys()], (some) => linked.where("digest", "in", some).execute());
    for (const { digest } of known) sizes.delete(digest);
    for (const size of sizes.values()) total += size;
  }
  return total;
}

/** Refuses content that does not fit the project's quota. The transaction must then link it to the repository. */
async function admitContent(tx: Reader, repository: RepositoryName, additions: Additions): Promise<void> {
  const quota = storageQuotaOf(tx, repository);
  const requested = quota && (await newBytes(tx.db, quota, additions));
  if (!quota || !requested) return;
  const tally = tallies.get(tx) ?? new Map<string, number>();
  const used = tally.get(quota.project) ?? (await storedBytes(tx.db, quota));
  checkQuota(quota.limit, { subject: `adding to ${formatRepository(repository)}`, used, requested }, formatBytes);
  tallies.set(tx, tally.set(quota.project, used + requested));
}

export function admitBlob(tx: Reader, repository: RepositoryName, blob: Content): Promise<void> {
  return admitContent(tx, repository, { blobs: [blob] });
}

/** Refuses a blob that would not fit now, before its bytes are fetched or moved. */
export function requireRoom({ db, limitsOf }: Reader, repository: RepositoryName, blob: Content): Promise<void> {
  // A reader of its own, so that no tally outlasts the call.
  return admitBlob({ db, limitsOf }, repository, blob);
}

/** As `admitContent`, for stored manifests and those of their blobs that `source` has. */
export async function admitImages(tx: Tx, source: Repository, target: Repository, digests: Digest[]): Promise<void> {
  if (!storageQuotaOf(tx, target)) return;
  const { db } = tx;
  const manifests = db.selectFrom("images").select(["digest", "size"]).where("digest", "in", digests);
  const parts = db.selectFrom("image_parts").select("part").where("image", "in", digests).where("role", "=", "blob");
  const blobs = db
    .selectFrom("repository_blobs as link")
    .innerJoin("blobs", "blobs.digest", "link.digest")
    .select(["blobs.digest", "blobs.size"])
    .where("link.repository_id", "=", source.id)
    .where("link.digest", "in", parts);
  await admitContent(tx, target, { images: await manifests.execute(), blobs: await blobs.execute() });
}

/** Throws if an upload may not grow to `size`, when all open uploads of its project would then have `open` bytes. */
export type UploadCheck = (size: number, open: number) => void;

/** Room for an interrupted push and its repetition. An upload may turn out to be a blob that the project has. */
const OPEN_BYTES_PER_QUOTA = 2;

/** The check for an upload as it grows, if a limit applies. No blob can be larger than an image, or than the quota. */
export function uploadCheck(reader: Reader, repository: RepositoryName): UploadCheck | undefined {
  const [quota, range] = [storageQuotaOf(reader, repository)?.limit, imageSizeLimitOf(reader, repository)];
  if (!quota && !range) return undefined;
  function refuse(kind: string, { source, resource, amount }: Limit, excess: string): never {
    const why = `exceeded ${kind}: ${source}, ${excess} ${resource}=${formatBytes(amount)}`;
    throw new LimitExceeded(`adding to ${formatRepository(repository)}`, why);
  }
  return (size, open) => {
    if (range && size > range.amount) refuse("limit range", range, "a blob is larger than");
    if (quota && size > quota.amount) refuse("quota", quota, "a blob is larger than");
    if (quota && open > OPEN_BYTES_PER_QUOTA * quota.amount)
      refuse("quota", quota, `unfinished uploads have over ${OPEN_BYTES_PER_QUOTA} times`);
  };
}
