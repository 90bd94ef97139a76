import type { Db } from "../tables.ts";

/** A holder can be in another cluster than the one that the store serves. */
export async function furtherClusters(db: Db): Promise<void> {
  await db.schema
    .alterTable("holds")
    .addColumn("holder_cluster", "text", (column) => column.notNull().defaultTo(""))
    .execute();
}
