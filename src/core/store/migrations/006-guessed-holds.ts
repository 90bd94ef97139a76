import type { Db } from "../tables.ts";

const WATCHED = [
  "pods",
  "replicationcontrollers",
  "deployments.apps",
  "replicasets.apps",
  "statefulsets.apps",
  "daemonsets.apps",
  "controllerrevisions.apps",
  "jobs.batch",
  "cronjobs.batch",
];

/** A hold can be a guess, and those of the sweep are told from those of the watches, since one object can have both. */
export async function guessedHolds(db: Db): Promise<void> {
  await db.schema
    .alterTable("holds")
    .addColumn("guess", "integer", (column) => column.notNull().defaultTo(0))
    .execute();
  await db
    .updateTable("holds")
    .set({ source: "sweep" })
    .where("source", "=", "cluster")
    .where("holder_resource", "not in", WATCHED)
    .execute();
}
