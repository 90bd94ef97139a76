import type { Tx } from "../store/store.ts";
import type { Db } from "../store/tables.ts";
import { chunks, uniqueBy } from "../support/collections.ts";
import type { Digest } from "./digest.ts";
import { PLATFORM_PROJECT } from "./platform-project.ts";
import type { LocalReference } from "./registry-names.ts";
import type { Repository } from "./repositories.ts";
import { lastDigestOf } from "./tags.ts";

export interface Holder {
  /** The qualified resource, such as `deployments.apps`. */
  resource: string;
  kind: string;
  namespace?: string;
  name: string;
}

export interface WantedHold {
  reference: LocalReference;
  reason: string;
}

/** A hold, with the digest that its reference means now. */
export interface Hold {
  digest: Digest;
  holder: Holder;
  reason: string;
  /** Set when the holder names a tag. */
  tag?: string;
  tagDeleted?: boolean;
}

/** Makes these the only holds of a holder. */
export async function replaceHolds({ db }: Tx, holder: Holder, wanted: WantedHold[]): Promise<void> {
  const key = { holder_resource: holder.resource, holder_namespace: holder.namespace ?? "", holder_name: holder.name };
  await db
    .deleteFrom("holds")
    .where((e) => e.and(key))
    .execute();
  const rows = wanted.map(({ reference: { project, stream, tag = "", digest }, reason }) => ({
    ...key,
    holder_kind: holder.kind,
    project,
    stream,
    // A runtime ignores the tag beside a digest.
    tag: digest ? "" : tag,
    digest: digest ?? ("" as const),
    reason,
  }));
  const distinct = uniqueBy(rows, (row) => `${row.project}/${row.stream}:${row.tag}@${row.digest}`);
  for (const some of chunks(distinct, 500)) await db.insertInto("holds").values(some).execute();
}

/** All that hold something among the objects of one resource. */
export async function listHolders(db: Db, resource: string): Promise<Holder[]> {
  return db
    .selectFrom("holds")
    .select([
      "holder_resource as resource",
      "holder_kind as kind",
      "holder_namespace as namespace",
      "holder_name as name",
    ])
    .distinct()
    .where("holder_resource", "=", resource)
    .execute();
}

function holdsOn(db: Db, { project, stream }: Repository, now: number) {
  return db
    .selectFrom("holds")
    .selectAll()
    .where((e) => e.and({ project, stream }))
    .where((e) => e.or([e("expires_at", "is", null), e("expires_at", ">", now)]));
}

/** Whether something still names this tag, and so needs it to resolve even after its deletion. */
export async function isTagHeld(db: Db, repository: Repository, tag: string, now: number): Promise<boolean> {
  return Boolean(await holdsOn(db, repository, now).where("tag", "=", tag).limit(1).executeTakeFirst());
}

/** Every hold on a repository. One on a deleted tag holds that tag's last image; one on a tag that never was, nothing. */
export async function resolveHolds(db: Db, repository: Repository, now: number): Promise<Hold[]> {
  const holds = repository.project === PLATFORM_PROJECT ? await platformHolds(db, repository) : [];
  const tags = new Map<string, Awaited<ReturnType<typeof lastDigestOf>>>();
  for (const row of await holdsOn(db, repository, now).execute()) {
    const { holder_resource: resource, holder_kind: kind, holder_name: name, tag, digest, reason } = row;
    const holder = { resource, kind, namespace: row.holder_namespace || undefined, name };
    if (digest) {
      holds.push({ digest, holder, reason });
      continue;
    }
    if (!tags.has(tag)) tags.set(tag, await lastDigestOf(db, repository, tag));
    const last = tags.get(tag);
    if (last) holds.push({ digest: last.digest, holder, reason, tag, tagDeleted: last.deleted });
  }
  return holds;
}

async function platformHolds(db: Db, { id, project, stream }: Repository): Promise<Hold[]> {
  const holder = { resource: "platformimages.berth.dev", kind: "PlatformImage", namespace: project, name: stream };
  const links = await db.selectFrom("repository_images").select("digest").where("repository_id", "=", id).execute();
  return links.map(({ digest }) => ({ digest, holder, reason: "the platform needs it" }));
}
