import { ESSENTIAL } from "#core/store/group-commit";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { chunks, groupBy } from "#core/support/collections";
import { flowOf } from "#runtime/auth/flows";
import type { AuditEvent } from "./event.ts";
import { SHARES, shareOf } from "./policy.ts";

const ROWS_AT_ONCE = 500;

/** An event's place in the order of time. */
export interface Position {
  at: number;
  id: number;
}

/** Stores events, and gives their size in bytes. */
export async function insertEvents({ db }: Tx, events: AuditEvent[]): Promise<number> {
  let bytes = 0;
  for (const some of chunks(events, ROWS_AT_ONCE)) {
    const rows = some.map(rowOf);
    await db.insertInto("audit_events").values(rows).execute();
    for (const { size } of rows) bytes += size;
  }
  return bytes;
}

function rowOf(event: AuditEvent) {
  const body = JSON.stringify(event);
  const owner = flowOf({ name: event.user.username, groups: [] });
  return { at: Date.parse(event.requestReceivedTimestamp), owner, size: Buffer.byteLength(body), body };
}

/** The next batch of events from `since` on, newest first. It is empty only if there are no more. */
export function readEvents(db: Db, since: number, before?: Position): Promise<(Position & { body: string })[]> {
  const all = db.selectFrom("audit_events").select(["at", "id", "body"]).where("at", ">=", since);
  const rest = before ? all.where((e) => e(e.refTuple("at", "id"), "<", e.tuple(before.at, before.id))) : all;
  return rest.orderBy("at", "desc").orderBy("id", "desc").limit(ROWS_AT_ONCE).execute();
}

/** The most that each may keep so that all fit. Only the largest lose anything, and they end up equal. */
export function fairLimit(sizes: number[], budget: number): number {
  let left = budget;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const equalPart = left / (sizes.length - index);
    if (size > equalPart) return equalPart;
    left -= size;
  }
  return budget;
}

/** Brings the log down to its size, by removing the oldest events of whoever has the most. */
export async function trimEvents(store: Store, maxBytes: number): Promise<void> {
  const owners = await store.db
    .selectFrom("audit_events")
    .select((e) => ["owner", e.fn.sum("size").as("bytes")])
    .groupBy("owner")
    .execute();
  for (const ofShare of groupBy(owners, ({ owner }) => shareOf(owner)).values()) {
    const sizes = ofShare.map(({ bytes }) => Number(bytes));
    const limit = fairLimit(sizes, maxBytes / SHARES.length);
    for (const { owner, bytes } of ofShare) {
      let excess = Number(bytes) - limit;
      while (excess > 0) excess = await store.write((tx) => removeOldest(tx, owner, excess), ESSENTIAL);
    }
  }
}

/** Removes one batch, and gives the bytes that are still to go. */
async function removeOldest({ db }: Tx, owner: string, bytes: number): Promise<number> {
  const own = db.selectFrom("audit_events").select(["id", "size"]).where("owner", "=", owner);
  const oldest = await own.orderBy("id").limit(ROWS_AT_ONCE).execute();
  let [left, last] = [bytes, 0];
  for (const { id, size } of oldest) if (left > 0) [left, last] = [left - size, id];
  await db.deleteFrom("audit_events").where("owner", "=", owner).where("id", "<=", last).execute();
  return oldest.length > 0 ? left : 0;
}
