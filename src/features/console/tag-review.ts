import { type SqlBool, sql } from "kysely";
import type { Repository } from "#core/images/repositories";
import { streamTable } from "#core/images/streams";
import { latestEventIds } from "#core/images/tags";
import type { Db } from "#core/store/tables";
import { timestamp } from "#core/support/duration";
import type { TagReport, TagReview, TagSummary } from "./schemas.ts";

const EARLIER_IMAGES = 10;

/** One page of a stream's tags. Unlike reading the ImageStream, it costs the same however many tags there are. */
export async function reviewTags(db: Db, repository: Repository, spec: TagReview["spec"]): Promise<TagReport> {
  const names = spec.names ?? (await pageOfNames(db, repository, spec));
  const shown = spec.names ?? names.slice(0, spec.limit);
  const tags = shown.length > 0 ? await latestEvents(db, repository, shown) : [];
  if (spec.names) for (const tag of tags) tag.earlier = await earlierImages(db, repository, tag.name);
  return { tags, more: names.length > shown.length, streamDeleted: !(await hasStream(db, repository)) };
}

/** The names on a page, and one more if another page follows. */
async function pageOfNames(db: Db, { id }: Repository, spec: TagReview["spec"]): Promise<string[]> {
  const present = db.selectFrom("tags").select("name").where("repository_id", "=", id);
  const deleted = db
    .selectFrom("tag_events")
    .select("tag as name")
    .distinct()
    .where((e) => e.and({ repository_id: id, action: "deleted" }))
    .where("tag", "not in", present);
  const pattern = `%${spec.contains.toLowerCase().replace(/[!%_]/g, "!$&")}%`;
  const rows = await db
    .selectFrom((spec.deleted ? deleted : present).$castTo<{ name: string }>().as("named"))
    .select("name")
    .where("name", ">", spec.after)
    .where(sql<SqlBool>`lower(name) like ${pattern} escape '!'`)
    .orderBy("name")
    .limit(spec.limit + 1)
    .execute();
  return rows.map(({ name }) => name);
}

async function latestEvents(db: Db, repository: Repository, names: string[]): Promise<TagSummary[]> {
  const latest = latestEventIds(db, repository).where("tag", "in", names);
  const events = await db.selectFrom("tag_events").selectAll().where("id", "in", latest).orderBy("tag").execute();
  return events.map(({ tag, digest, source, at, actor, via, action }) => ({
    name: tag,
    digest: digest ?? undefined,
    source: source ?? undefined,
    time: timestamp(at),
    user: actor,
    via,
    deleted: action === "deleted",
  }));
}

async function earlierImages(db: Db, { id }: Repository, tag: string): Promise<string[]> {
  const history = db.selectFrom("tag_history").select("digest").where("repository_id", "=", id).where("tag", "=", tag);
  const items = await history.orderBy("id", "desc").limit(EARLIER_IMAGES).offset(1).execute();
  return items.flatMap(({ digest }) => digest ?? []);
}

/** Whether the ImageStream exists. It is not read, since its spec may name thousands of tags. */
async function hasStream(db: Db, { project, stream }: Repository): Promise<boolean> {
  const key = { resource: streamTable.resource, namespace: project, name: stream };
  const query = db.selectFrom("objects").select("name");
  return Boolean(await query.where((e) => e.and(key)).executeTakeFirst());
}
