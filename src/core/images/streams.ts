import { randomUUID } from "node:crypto";
import type { ObjectMeta } from "kubernetes-types/meta/v1.js";
import { sql } from "kysely";
import { parseStreamTag } from "#core/kinds/stream-names";
import { ObjectTable } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { timestamp } from "#core/support/duration";
import { clearFailures } from "./import-failures.ts";
import type { RepositoryName } from "./registry-names.ts";
import { wantCopy } from "./remote.ts";
import type { Repository } from "./repositories.ts";
import { type Actor, deleteTag, setTag, type TagTarget } from "./tags.ts";

/** A tag in an ImageStream's spec. The image that it points at is in its history. */
export interface SpecTag {
  name: string;
  annotations?: Record<string, string>;
  from?: { kind?: string; namespace?: string; name?: string };
  reference?: boolean;
  generation?: number;
  importPolicy?: { insecure?: boolean; scheduled?: boolean; importMode?: "Legacy" | "PreserveOriginal" };
  referencePolicy?: { type?: "Source" | "Local" };
}

/** An ImageStream without its status, which is read from the tables of tags. */
export interface StoredStream {
  apiVersion?: string;
  kind?: string;
  metadata?: ObjectMeta;
  spec?: { lookupPolicy?: { local: boolean }; dockerImageRepository?: string; tags?: SpecTag[] };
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

export function specTagOf(stream: StoredStream | undefined, tag: string): SpecTag | undefined {
  return stream?.spec?.tags?.find(({ name }) => name === tag);
}

/** Whether pods pull the tag's image from this registry even if it was imported. */
export function isLocal(tag: SpecTag | undefined): boolean {
  return tag?.referencePolicy?.type === "Local";
}

/** The tag of the same stream that an alias follows. */
export function aliasedTag({ from }: SpecTag, { project, stream }: RepositoryName): string | undefined {
  if (from?.kind !== "ImageStreamTag" || (from.namespace || project) !== project) return undefined;
  const named = parseStreamTag(from.name ?? "", stream);
  return named.stream === stream ? named.tag : undefined;
}

/** Points a tag and its aliases at an image, and returns whether any moved. The caller must `touchStream`. */
export async function moveTag(
  tx: Tx,
  repository: Repository,
  stream: StoredStream,
  change: { tag: string; target: TagTarget; actor: Actor },
): Promise<boolean> {
  const target = { ...change.target, generation: stream.metadata?.generation ?? 1 };
  const following = new Set([change.tag]);
  let moved = false;
  for (const tag of following) {
    moved = (await setTag(tx, repository, tag, target, change.actor)) || moved;
    const specTag = specTagOf(stream, tag);
    if (specTag) await clearFailures(tx, repository, tag);
    if (target.digest && isLocal(specTag)) await wantCopy(tx, repository, target.digest);
    for (const other of stream.spec?.tags ?? []) if (aliasedTag(other, repository) === tag) following.add(other.name);
  }
  return moved;
}

/** Removes every tag of a stream that is being deleted. */
export async function deleteAllTags(tx: Tx, repository: Repository, stream: StoredStream, actor: Actor): Promise<void> {
  const tags = await tx.db.selectFrom("tags").select("name").where("repository_id", "=", repository.id).execute();
  for (const { name } of tags) await deleteTag(tx, repository, name, actor, isLocal(specTagOf(stream, name)));
  await clearFailures(tx, repository);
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
