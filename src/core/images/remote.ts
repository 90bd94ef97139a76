import type { Topic } from "#core/store/changes";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { uniqueBy } from "#core/support/collections";
import { BATCH_SIZE, batches, inBatches, type Pace, pages } from "#core/support/pace";
import type { Digest } from "./digest.ts";
import { describeImage, withChildren } from "./lookup.ts";
import { type Descriptor, neededBlobsOf } from "./manifest.ts";
import type { Repository } from "./repositories.ts";

// An import stores only manifests. A blob is linked to a repository once its bytes have come from the image's origin,
// never because the store has that digest already: a manifest can name any digest.

/** Where an imported image's blobs are, and how to reach them. */
export interface ImageOrigin {
  /** A repository with its registry, such as `quay.io/team/app`. */
  origin: string;
  insecure: boolean;
  /** The project whose pull secrets reached it. */
  importer: { project: string; projectUid: string };
}

/** An image of a repository that lacks some of its blobs. */
export interface RemoteImage extends ImageOrigin {
  repository: Repository;
  digest: Digest;
  /** Whether the blobs are to be copied here. */
  wanted: boolean;
  /** Why the last copy failed. */
  failure: string | null;
}

function remoteImages(db: Db) {
  return db
    .selectFrom("remote_images as remote")
    .innerJoin("repositories", "repositories.id", "remote.repository_id")
    .innerJoin("repository_images as link", (join) =>
      join.onRef("link.repository_id", "=", "remote.repository_id").onRef("link.digest", "=", "remote.digest"),
    )
    .select(["remote.repository_id", "remote.digest", "origin", "insecure", "importer", "importer_uid"])
    .select(["wanted", "failure", "project", "project_uid", "stream"]);
}

async function read(query: ReturnType<typeof remoteImages>): Promise<RemoteImage[]> {
  return (await query.execute()).map((row) => ({
    repository: { id: row.repository_id, projectUid: row.project_uid, project: row.project, stream: row.stream },
    digest: row.digest,
    origin: row.origin,
    insecure: row.insecure === 1,
    importer: { project: row.importer, projectUid: row.importer_uid },
    wanted: row.wanted === 1,
    failure: row.failure,
  }));
}

/** An imported image with its origin. Undefined if the repository has all of the image's blobs. */
export async function findRemote(db: Db, { id }: { id: number }, digest: Digest): Promise<RemoteImage | undefined> {
  return (await read(remoteImages(db).where("remote.repository_id", "=", id).where("remote.digest", "=", digest)))[0];
}

/** Those of these images that lack some of their blobs. */
export function findRemotes(db: Db, { id }: Repository, digests: Iterable<Digest>): Promise<RemoteImage[]> {
  const all = remoteImages(db).where("remote.repository_id", "=", id);
  return inBatches(digests, (some) => read(all.where("remote.digest", "in", some)));
}

/** Whether any image of a repository lacks some of its blobs. Most repositories have none that does. */
export async function hasRemoteImages(db: Db, { id }: Repository): Promise<boolean> {
  const images = db.selectFrom("remote_images").select("digest").where("repository_id", "=", id);
  return Boolean(await images.limit(1).executeTakeFirst());
}

export async function hasWantedCopies(db: Db, { id }: Repository): Promise<boolean> {
  const images = db.selectFrom("remote_images").select("digest").where("repository_id", "=", id);
  return Boolean(await images.where("wanted", "=", 1).limit(1).executeTakeFirst());
}

/** The images, among this one and its children, that lack some of their blobs. */
export async function remotePartsOf(db: Db, repository: Repository, root: Digest): Promise<RemoteImage[]> {
  return (await hasRemoteImages(db, repository)) ? findRemotes(db, repository, await withChildren(db, [root])) : [];
}

/** The copies that are still to be made, and the topics on which they depend. */
export async function listWanted(db: Db, pace: Pace): Promise<{ wanted: RemoteImage[]; topics: Topic[] }> {
  // An image in the trash is copied once it is restored.
  const marked = db.selectFrom("remote_images").select("repository_id as id").distinct().where("wanted", "=", 1);
  const repositories = await marked.execute();
  const wanted: RemoteImage[] = [];
  for (const { id } of repositories) {
    const all = toCopy(db).where("remote.repository_id", "=", id).orderBy("remote.digest");
    const next = (last: RemoteImage | undefined, size: number) =>
      read((last ? all.where("remote.digest", ">", last.digest) : all).limit(size));
    for await (const page of pages(BATCH_SIZE, pace, next)) wanted.push(...page);
  }
  return { wanted, topics: ["remote images", ...repositories.map(({ id }): Topic => `repository ${id}`)] };
}

/** How many copies are still to be made, and how many of those fail. */
export function countWanted(db: Db): Promise<{ all: number; failing: number }> {
  return toCopy(db)
    .clearSelect()
    .select(({ fn }) => [fn.countAll<number>().as("all"), fn.count<number>("failure").as("failing")])
    .executeTakeFirstOrThrow();
}

function toCopy(db: Db) {
  return remoteImages(db).where("wanted", "=", 1).where("link.state", "=", "live");
}

/** The images of a repository through which a blob that it lacks can be pulled. */
export function remotesWithBlob(db: Db, { id }: Repository, blob: Digest): Promise<RemoteImage[]> {
  const naming = db.selectFrom("image_parts").select("image").where("part", "=", blob).where("role", "=", "blob");
  const pullable = remoteImages(db).where("remote.repository_id", "=", id).where("link.state", "!=", "deleted");
  return read(pullable.where("remote.digest", "in", naming).orderBy("link.linked_at", "desc"));
}

/** The blobs of an image that its repository lacks. Clients fetch a foreign layer themselves. */
export async function missingBlobs(db: Db, { id }: Repository, image: Digest): Promise<Descriptor[]> {
  const { manifest } = (await describeImage(db, image)) ?? {};
  if (!manifest) return [];
  const linked = await db
    .selectFrom("image_parts")
    .innerJoin("repository_blobs as link", "link.digest", "image_parts.part")
    .select("link.digest")
    .where((e) => e.and({ image, role: "blob", repository_id: id }))
    .execute();
  const present = new Set(linked.map(({ digest }) => digest));
  return neededBlobsOf(manifest).filter(({ digest }) => !present.has(digest));
}

/** Notes where the missing blobs of a linked image are, or that it has none. Says whether the image is whole. */
export async function noteRemote(
  { db }: Tx,
  repository: Repository,
  digest: Digest,
  remote: ImageOrigin,
): Promise<boolean> {
  const key = { repository_id: repository.id, digest };
  if ((await missingBlobs(db, repository, digest)).length === 0) {
    await db
      .deleteFrom("remote_images")
      .where((e) => e.and(key))
      .execute();
    return true;
  }
  const { origin, insecure, importer } = remote;
  const columns = {
    origin,
    insecure: insecure ? 1 : 0,
    importer: importer.project,
    importer_uid: importer.projectUid,
  } as const;
  await db
    .insertInto("remote_images")
    .values({ ...key, ...columns, wanted: 0 })
    .onConflict((conflict) => conflict.columns(["repository_id", "digest"]).doUpdateSet(columns))
    .execute();
  return false;
}

/** Gives images that were just linked from `source` their origins in `target` too. */
export async function carryRemote(tx: Tx, source: Repository, target: Repository, digests: Digest[]): Promise<void> {
  const own = source.id === target.id ? [] : await findRemotes(tx.db, target, digests);
  const remotes = uniqueBy([...(await findRemotes(tx.db, source, digests)), ...own], ({ digest }) => digest);
  for (const remote of remotes) await noteRemote(tx, target, remote.digest, remote);
}

/** Asks for the blobs of one image or several, and of their children, to be copied here. */
export async function wantCopy({ db }: Tx, { id }: Repository, roots: Digest | Set<Digest>): Promise<void> {
  const update = db.updateTable("remote_images").set({ wanted: 1 }).where("repository_id", "=", id);
  const digests = await withChildren(db, roots instanceof Set ? roots : [roots]);
  for await (const some of batches(digests)) await update.where("digest", "in", some).execute();
}

export async function noteCopyFailure({ db }: Tx, { repository, digest }: RemoteImage, failure: string): Promise<void> {
  const update = db.updateTable("remote_images").set({ failure });
  await update.where((e) => e.and({ repository_id: repository.id, digest })).execute();
}
