import { randomUUID } from "node:crypto";
import type { ObjectMeta } from "kubernetes-types/meta/v1.js";
import { sql } from "kysely";
import { ObjectTable } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { groupBy } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import { inBatches } from "#core/support/pace";
import { clearFailures } from "./import-failures.ts";
import type { RepositoryName } from "./registry-names.ts";
import { hasRemoteImages, wantCopy } from "./remote.ts";
import type { Repository } from "./repositories.ts";
import { aliasesOf, localTagsIn } from "./spec-tags.ts";
import { type Actor, setTags, type TagTarget } from "./tags.ts";

/** An ImageStream without its spec tags and its status, which have tables of their own. */
export interface StoredStream {
  apiVersion?: string;
  kind?: string;
  metadata?: ObjectMeta;
  spec?: { lookupPolicy?: { local: boolean }; dockerImageRepository?: string };
}

export const streamTable = new ObjectTable<StoredStream>("imagestreams.image.openshift.io");

export function streamKey({ project, stream }: RepositoryName): { namespace: string; name: string } {
  return { namespace: project, name: stream };
}

/** The stream of a repository, created if need be. */
export async function ensureStream(tx: Tx, repository: Repository): Promise<StoredStream> {
  const key = streamKey(repository);
  return (
    (await streamTable.get(tx.db, key)) ??
    streamTable.put(tx, {
      apiVersion: "image.openshift.io/v1",
      kind: "ImageStream",
      metadata: { ...key, uid: randomUUID(), generation: 1, creationTimestamp: timestamp(tx.now) },
      spec: { lookupPolicy: { local: false } },
    })
  );
}

/** Gives a stream a new resourceVersion, which tells its watchers that its tags have changed. */
export async function touchStream(tx: Tx, repository: RepositoryName): Promise<void> {
  const stream = await streamTable.get(tx.db, streamKey(repository));
  if (stream) await streamTable.put(tx, stream);
}

/** Points tags and their aliases at images, and says whether their status changed. The caller must `touchStream`. */
export async function moveTags(
  tx: Tx,
  repository: Repository,
  stream: StoredStream,
  moves: Iterable<[tag: string, target: TagTarget]>,
  actor: Actor,
): Promise<boolean> {
  const targets = new Map(moves);
  const aliases = groupBy(await aliasesOf(tx.db, repository, targets.keys()), ({ follows }) => follows);
  // A Map's iterator also visits the keys that are added on the way.
  for (const [tag, target] of targets)
    for (const { name } of aliases.get(tag) ?? []) if (!targets.has(name)) targets.set(name, target);

  const moved = await setTags(tx, repository, targets, stream.metadata?.generation ?? 1, actor);
  await clearFailures(tx, repository, [...targets.keys()]);
  await copyLocalTags(tx, repository, [...targets.keys()]);
  return moved;
}

/** Asks for a copy of the image of each of these tags whose reference policy is Local. */
export async function copyLocalTags(tx: Tx, repository: Repository, names: string[]): Promise<void> {
  const { db } = tx;
  if (names.length === 0 || !(await hasRemoteImages(db, repository))) return;
  const tags = db.selectFrom("tags").select("digest").where("repository_id", "=", repository.id);
  const local = await inBatches(names, (some) =>
    tags.where("name", "in", localTagsIn(db, repository).where("name", "in", some)).execute(),
  );
  await wantCopy(tx, repository, new Set(local.flatMap(({ digest }) => digest ?? [])));
}

/** A page of the names of all image streams, as `project/stream`, in order. */
export async function listCatalog(db: Db, after: string, limit: number): Promise<string[]> {
  const name = sql<string>`namespace || '/' || name`;
  const rows = await db
    .selectFrom("objects")
    .select(name.as("repository"))
    .where("resource", "=", streamTable.resource)
    .where(name, ">", after)
    .orderBy("repository")
    .limit(limit)
    .execute();
  return rows.map(({ repository }) => repository);
}
