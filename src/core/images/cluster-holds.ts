import { writeSetting } from "#core/store/settings";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { groupBy } from "#core/support/collections";
import { MINUTE } from "#core/support/duration";
import { type Holder, holderKey } from "./holder.ts";
import { deleteHolds, holderIn, insertHolds, type WantedHold } from "./holds.ts";

// The holds of objects that another database stores. A write is held from its admission until its result is seen.

/** Twice as long as Kubernetes lets a request take. It matters only for a write that fails after its admission. */
export const ADMISSION_HOLD_MS = 2 * MINUTE;

/** An object's UID and resourceVersion. An object that is not stored yet has the version 0. */
export interface ObjectVersion {
  uid: string;
  version: number;
}

/** The holds that one mechanism records for the objects of one resource in one cluster. */
export interface HoldScope extends Pick<Holder, "cluster" | "resource"> {
  source: "berth" | "cluster" | "sweep";
}

/** Holds what a write names, given the state that it replaces. */
export async function holdForAdmission(
  { db, now }: Tx,
  holder: Holder,
  replaced: ObjectVersion,
  wanted: WantedHold[],
): Promise<void> {
  await db.deleteFrom("holds").where("source", "=", "admission").where("expires_at", "<=", now).execute();
  const brief = wanted.map((hold) => ({ ...hold, until: now + ADMISSION_HOLD_MS }));
  const origin = { source: "admission", admitted_uid: replaced.uid, admitted_after: replaced.version } as const;
  await insertHolds(db, holder, brief, origin);
}

/**
 * Makes these the only holds of an object from one source. A write can only replace the version that it was admitted
 * against, so once the watch has a later one, that write has either been stored or has failed, and its hold can end.
 */
export async function recordHolds(
  { db }: Tx,
  source: HoldScope["source"],
  holder: Holder,
  seen: ObjectVersion,
  wanted: WantedHold[],
): Promise<void> {
  if (source === "cluster") {
    await deleteHolds(db, holder, "admission")
      .where("admitted_uid", "=", seen.uid)
      .where("admitted_after", "<", seen.version)
      .execute();
  }
  await deleteHolds(db, holder, source).execute();
  await insertHolds(db, holder, wanted, { source });
}

const CLUSTER_SETTING = "cluster/";

function columnsOf({ source, cluster = "", resource }: HoldScope) {
  return { source, holder_cluster: cluster, holder_resource: resource };
}

/** The recorded holds of each object in a scope. */
export async function readRecordedHolds(db: Db, scope: HoldScope): Promise<{ holder: Holder; holds: WantedHold[] }[]> {
  const rows = await db
    .selectFrom("holds")
    .selectAll()
    .where((e) => e.and(columnsOf(scope)))
    .execute();
  const holds = rows.map((row) => {
    const { project, stream, tag, digest, reason, guess } = row;
    const reference = { project, stream, tag: tag || undefined, digest: digest || undefined };
    return { holder: holderIn(row), hold: { reference, reason, guess: Boolean(guess) } };
  });
  return [...groupBy(holds, ({ holder }) => holderKey(holder)).values()].flatMap((own) =>
    own.slice(0, 1).map(({ holder }) => ({ holder, holds: own.map(({ hold }) => hold) })),
  );
}

/** The resources of a cluster in which the sweep has found something. */
export async function listSweptResources(db: Db, cluster = ""): Promise<string[]> {
  const swept = db.selectFrom("holds").where((e) => e.and({ source: "sweep", holder_cluster: cluster }));
  return (await swept.select("holder_resource").distinct().execute()).map((row) => row.holder_resource);
}

/** Deletes the holds of a resource that its cluster no longer has. */
export async function forgetHolds({ db }: Tx, scope: HoldScope): Promise<void> {
  await db
    .deleteFrom("holds")
    .where((e) => e.and(columnsOf(scope)))
    .execute();
}

/** The identity of each further cluster that has been watched, by its name. */
export async function listFurtherClusters(db: Db): Promise<Map<string, string>> {
  const rows = await db.selectFrom("settings").selectAll().where("key", "like", `${CLUSTER_SETTING}%`).execute();
  return new Map(rows.map(({ key, value }) => [key.slice(CLUSTER_SETTING.length), value]));
}

export async function rememberCluster({ db }: Tx, name: string, identity: string): Promise<void> {
  await writeSetting(db, `${CLUSTER_SETTING}${name}`, identity);
}

/** Releases all that a further cluster holds. */
export async function forgetCluster({ db }: Tx, name: string): Promise<void> {
  await db.deleteFrom("holds").where("holder_cluster", "=", name).execute();
  await db.deleteFrom("settings").where("key", "=", `${CLUSTER_SETTING}${name}`).execute();
}
