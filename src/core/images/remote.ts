import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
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
    .selectAll("remote")
    .select(["project", "project_uid", "stream"]);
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

/** The images, among this one and its children, that lack some of their blobs. */
export async function remotePartsOf(db: Db, repository: Repository, root: Digest): Promise<RemoteImage[]> {
  const parts = [];
  for (const digest of await withChildren(db, [root])) parts.push(await findRemote(db, repository, digest));
  return parts.filter((part) => part !== undefined);
}

/** The copies that are still to be made, in one repository or in all. */
export function listWanted(db: Db, repository?: Repository): Promise<RemoteImage[]> {
  const wanted = remoteImages(db).where("wanted", "=", 1).where("link.state", "=", "live");
  return read(repository ? wanted.where("remote.repository_id", "=", repository.id) : wanted);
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

/** Gives an image that was just linked from `source` its origin in `target` too. */
export async function carryRemote(tx: Tx, source: Repository, target: Repository, digest: Digest): Promise<void> {
  const own = source.id === target.id ? undefined : await findRemote(tx.db, target, digest);
  const remote = (await findRemote(tx.db, source, digest)) ?? own;
  if (remote) await noteRemote(tx, target, digest, remote);
}

/** Asks for the blobs of an image, and of its children, to be copied here. */
export async function wantCopy({ db }: Tx, repository: Repository, root: Digest): Promise<void> {
  for (const part of await remotePartsOf(db, repository, root)) await change(db, part, { wanted: 1 });
}

export function noteCopyFailure({ db }: Tx, image: RemoteImage, failure: string): Promise<void> {
  return change(db, image, { failure });
}

async function change(
  db: Db,
  { repository, digest }: RemoteImage,
  values: { wanted?: 1; failure?: string },
): Promise<void> {
  const update = db.updateTable("remote_images").set(values);
  await update.where((e) => e.and({ repository_id: repository.id, digest })).execute();
}
