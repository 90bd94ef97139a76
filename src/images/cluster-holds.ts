import type { Tx } from "../store/store.ts";
import type { Db } from "../store/tables.ts";
import { groupBy } from "../support/collections.ts";
import { MINUTE } from "../support/duration.ts";
import { deleteHolds, type Holder, insertHolds, type WantedHold } from "./holds.ts";

// The holds of objects that another database stores. A write is held from its admission until its result is seen.

/** Twice as long as Kubernetes lets a request take. It matters only for a write that fails after its admission. */
export const ADMISSION_HOLD_MS = 2 * MINUTE;

/** One state of one object. One that is not stored yet has the version 0. */
export interface Incarnation {
  uid: string;
  version: number;
}

/** Holds what a write names, given the state that it replaces. */
export async function holdForAdmission(
  { db, now }: Tx,
  holder: Holder,
  replaced: Incarnation,
  wanted: WantedHold[],
): Promise<void> {
  await db.deleteFrom("holds").where("source", "=", "admission").where("expires_at", "<=", now).execute();
  const brief = wanted.map((hold) => ({ ...hold, until: now + ADMISSION_HOLD_MS }));
  const origin = { source: "admission", admitted_uid: replaced.uid, admitted_after: replaced.version } as const;
  await insertHolds(db, holder, brief, origin);
}

/**
 * Makes these the only holds of an object in the cluster. A write can only replace the version that it was admitted
 * against, so once a later one is seen, that write has either been stored or has failed, and its hold can end.
 */
export async function recordSighting(
  { db }: Tx,
  holder: Holder,
  seen: Incarnation,
  wanted: WantedHold[],
): Promise<void> {
  await deleteHolds(db, holder, "admission")
    .where("admitted_uid", "=", seen.uid)
    .where("admitted_after", "<", seen.version)
    .execute();
  await deleteHolds(db, holder, "cluster").execute();
  await insertHolds(db, holder, wanted, { source: "cluster" });
}

/** What was last recorded of each object of a resource. */
export async function readSightings(db: Db, resource: string): Promise<{ holder: Holder; holds: WantedHold[] }[]> {
  const query = db.selectFrom("holds").selectAll().where("source", "=", "cluster");
  const rows = await query.where("holder_resource", "=", resource).execute();
  const holds = rows.map(({ project, stream, tag, digest, reason, ...row }) => ({
    holder: { resource, kind: row.holder_kind, namespace: row.holder_namespace || undefined, name: row.holder_name },
    hold: { reference: { project, stream, tag: tag || undefined, digest: digest || undefined }, reason },
  }));
  return [...groupBy(holds, ({ holder }) => `${holder.namespace}/${holder.name}`).values()].flatMap((own) =>
    own.slice(0, 1).map(({ holder }) => ({ holder, holds: own.map(({ hold }) => hold) })),
  );
}

/** The resources of the cluster that have an object which holds something. */
export async function listSightedResources(db: Db): Promise<string[]> {
  const query = db.selectFrom("holds").select("holder_resource").distinct().where("source", "=", "cluster");
  return (await query.execute()).map((row) => row.holder_resource);
}

/** For a resource that the cluster no longer has. */
export async function forgetResource({ db }: Tx, resource: string): Promise<void> {
  await db.deleteFrom("holds").where("source", "=", "cluster").where("holder_resource", "=", resource).execute();
}
