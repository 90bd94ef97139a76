import { type Insertable, type Selectable, sql } from "kysely";
import type { Tx } from "#core/store/store";
import type { Db, Tables } from "#core/store/tables";
import { chunks, uniqueBy } from "#core/support/collections";
import { copyHolds } from "./copies.ts";
import type { Digest } from "./digest.ts";
import type { Holder } from "./holder.ts";
import { PLATFORM_PROJECT } from "./projects.ts";
import { formatPulled, type LocalReference } from "./registry-names.ts";
import type { Repository } from "./repositories.ts";
import { lastImagesOf } from "./tags.ts";

/** A hold to record, with its reference as the holder spells it. */
export interface WantedHold {
  reference: LocalReference;
  reason: string;
  /** When the hold expires. */
  until?: number;
  guess?: boolean;
}

/** A hold, with the digest that its reference means now. */
export interface Hold {
  digest: Digest;
  holder: Holder;
  reason: string;
  /** Set when the holder names a tag. */
  tag?: string;
  tagDeleted?: boolean;
  /** The holder may mean this image without naming it. A guess blocks a prune, but only warns on a deletion. */
  guess?: boolean;
}

/** Makes these the only holds of one of Berth's own objects. */
export async function replaceHolds({ db }: Tx, holder: Holder, wanted: WantedHold[]): Promise<void> {
  await deleteHolds(db, holder, "berth").execute();
  await insertHolds(db, holder, wanted, { source: "berth" });
}

type Origin = Pick<Insertable<Tables["holds"]>, "source" | "admitted_uid" | "admitted_after">;

function keyColumns({ cluster = "", resource, namespace = "", name }: Holder) {
  return { holder_cluster: cluster, holder_resource: resource, holder_namespace: namespace, holder_name: name };
}

export function holderIn(row: Selectable<Tables["holds"]>): Holder {
  return {
    cluster: row.holder_cluster || undefined,
    resource: row.holder_resource,
    kind: row.holder_kind,
    namespace: row.holder_namespace || undefined,
    name: row.holder_name,
  };
}

export function deleteHolds(db: Db, holder: Holder, source: Origin["source"]) {
  return db.deleteFrom("holds").where((e) => e.and({ ...keyColumns(holder), source }));
}

export async function insertHolds(db: Db, holder: Holder, wanted: WantedHold[], origin: Origin): Promise<void> {
  const rows = distinctHolds(wanted).map(
    ({ reference: { project, stream, tag = "", digest }, reason, until, guess }) => ({
      ...keyColumns(holder),
      ...origin,
      holder_kind: holder.kind,
      project,
      stream,
      tag: digest ? "" : tag,
      digest: digest ?? ("" as const),
      reason,
      expires_at: until ?? null,
      guess: guess ? (1 as const) : (0 as const),
    }),
  );
  for (const some of chunks(rows, 500)) await db.insertInto("holds").values(some).execute();
}

/** Keeps the first hold on each tag or digest. */
export function distinctHolds(wanted: WantedHold[]): WantedHold[] {
  return uniqueBy(wanted, ({ reference }) => formatPulled(reference));
}

/** How many holders name each tag that has been deleted. */
export function countHoldersOfDeletedTags(db: Db, now: number) {
  const newestAction = db
    .selectFrom("tag_events as event")
    .innerJoin("repositories", "repositories.id", "event.repository_id")
    .select("event.action")
    .where("repositories.project", "=", sql.ref<string>("holds.project"))
    .where("repositories.stream", "=", sql.ref<string>("holds.stream"))
    .where("event.tag", "=", sql.ref<string>("holds.tag"))
    .orderBy("event.id", "desc")
    .limit(1);
  return currentHolds(db, now)
    .select((e) => ["project", "stream", "tag", e.fn.countAll<number>().as("holders")])
    .where("tag", "!=", "")
    .where("source", "!=", "admission")
    .where(newestAction, "=", "deleted")
    .groupBy(["project", "stream", "tag"])
    .execute();
}

function currentHolds(db: Db, now: number) {
  return db.selectFrom("holds").where((e) => e.or([e("expires_at", "is", null), e("expires_at", ">", now)]));
}

function holdsOn(db: Db, { project, stream }: Repository, now: number) {
  return currentHolds(db, now)
    .selectAll()
    .where((e) => e.and({ project, stream }));
}

/** Whether something still names this tag, and so needs it to resolve even after its deletion. */
export async function isTagHeld(db: Db, repository: Repository, tag: string, now: number): Promise<boolean> {
  return Boolean(await holdsOn(db, repository, now).where("tag", "=", tag).limit(1).executeTakeFirst());
}

/** Every hold on a repository. One on a deleted tag holds that tag's last image; one on a tag that never was, nothing. */
export async function resolveHolds(db: Db, repository: Repository, now: number): Promise<Hold[]> {
  return resolve(db, repository, await holdsOn(db, repository, now).execute());
}

/** The holds on these images only, at a cost that does not grow with the repository. */
export async function holdsAmong(db: Db, repository: Repository, digests: Digest[], now: number): Promise<Hold[]> {
  const everTagged = db.selectFrom("tag_events").select("tag").where("repository_id", "=", repository.id);
  const rows = [
    ...(await holdsOn(db, repository, now).where("tag", "=", "").where("digest", "in", digests).execute()),
    ...(await holdsOn(db, repository, now)
      .where("tag", "in", everTagged.where("digest", "in", digests))
      .execute()),
  ];
  const wanted = new Set(digests);
  return (await resolve(db, repository, rows)).filter(({ digest }) => wanted.has(digest));
}

async function resolve(db: Db, repository: Repository, rows: Selectable<Tables["holds"]>[]): Promise<Hold[]> {
  const holds: Hold[] = await copyHolds(db, repository);
  if (repository.project === PLATFORM_PROJECT) holds.push(...(await platformHolds(db, repository)));
  const tags = await lastImagesOf(db, repository, new Set(rows.filter(({ digest }) => !digest).map(({ tag }) => tag)));
  for (const row of rows) {
    const { tag, digest } = row;
    const common = { holder: holderIn(row), reason: row.reason, ...(row.guess ? { guess: true } : {}) };
    if (digest) {
      holds.push({ digest, ...common });
      continue;
    }
    const last = tags.get(tag);
    if (last) holds.push({ digest: last.digest, ...common, tag, tagDeleted: last.deleted });
  }
  return holds;
}

async function platformHolds(db: Db, { id, project, stream }: Repository): Promise<Hold[]> {
  const holder = { resource: "platformimages.berth.dev", kind: "PlatformImage", namespace: project, name: stream };
  const links = await db.selectFrom("repository_images").select("digest").where("repository_id", "=", id).execute();
  return links.map(({ digest }) => ({ digest, holder, reason: "the platform needs it" }));
}
