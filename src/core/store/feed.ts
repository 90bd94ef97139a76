import { sql } from "kysely";
import { readSetting, writeSetting } from "./settings.ts";
import type { Db, Tables } from "./tables.ts";

// The change feed: the latest changes to API objects, each with the object's JSON before and after.

/** A creation has no `before`, and a removal no `after`. */
export type ChangeRow = Tables["changes"];

/** A watch that falls further behind than either of these must list again. */
export const FEED_LENGTH = 10_000;
export const FEED_BYTES = 24 * 1024 * 1024;

// Between compactions the feed outgrows FEED_BYTES by at most 4 MiB of small changes, and as much of large ones.
const COMPACT_EVERY = 500;
const LARGE_CHANGE_BYTES = 8 * 1024;
const COMPACT_AFTER_BYTES = 4 * 1024 * 1024;

/** One read takes this many rows, and no more once it has this many bytes. */
export const BATCH_ROWS = 200;
export const BATCH_BYTES = 256 * 1024;

/** Neither database reads a text to tell its length in bytes. */
const CHANGE_BYTES = sql<number>`coalesce(octet_length("before"), 0) + coalesce(octet_length("after"), 0)`;

/** Adds changes that have the store's latest revisions, in order, and drops those that no longer fit. */
export async function appendChanges(db: Db, changes: ChangeRow[]): Promise<void> {
  await db.insertInto("changes").values(changes).execute();
  const latest = changes.at(-1)?.revision ?? 0;
  if ((await hasGrownMuch(db, changes)) || latest % COMPACT_EVERY < changes.length) await compact(db, latest);
}

/** The next batch of changes to a resource, or to any. It is empty only if there are none. */
export async function readChanges(db: Db, after: number, resource?: string): Promise<ChangeRow[]> {
  const all = db.selectFrom("changes").where("revision", ">", after).orderBy("revision");
  const query = resource ? all.where("resource", "=", resource) : all;
  const count = countInBatch(await query.select(CHANGE_BYTES.as("bytes")).limit(BATCH_ROWS).execute());
  return count === 0 ? [] : query.select(["revision", "resource", "before", "after"]).limit(count).execute();
}

/** How many of these rows one read may take. */
export function countInBatch(rows: { bytes: number }[]): number {
  let [count, total] = [0, 0];
  while (count < Math.min(rows.length, BATCH_ROWS) && total < BATCH_BYTES) total += rows[count++]?.bytes ?? 0;
  return count;
}

export function bytesOf({ before, after }: ChangeRow): number {
  return Buffer.byteLength(before ?? "") + Buffer.byteLength(after ?? "");
}

async function hasGrownMuch(db: Db, changes: ChangeRow[]): Promise<boolean> {
  const large = changes.map(bytesOf).filter((bytes) => bytes > LARGE_CHANGE_BYTES);
  if (large.length === 0) return false;
  const growth = large.reduce((total, bytes) => total + bytes, Number((await readSetting(db, "feed-growth")) ?? 0));
  const isMuch = growth > COMPACT_AFTER_BYTES;
  await writeSetting(db, "feed-growth", String(isMuch ? 0 : growth));
  return isMuch;
}

async function compact(db: Db, latest: number): Promise<void> {
  const total = sql<number>`sum(${CHANGE_BYTES}) over (order by revision desc)`;
  const newestTooMany = await db
    .selectFrom(
      db
        .selectFrom("changes")
        .select(["revision", total.as("total")])
        .as("totals"),
    )
    .select("revision")
    .where("total", ">", FEED_BYTES)
    .orderBy("revision", "desc")
    .limit(1)
    .executeTakeFirst();
  const compacted = Math.max(latest - FEED_LENGTH, newestTooMany?.revision ?? 0);
  await db.deleteFrom("changes").where("revision", "<=", compacted).execute();
  await db.updateTable("revisions").set({ compacted }).where("compacted", "<", compacted).execute();
}
