import type { Db } from "../tables.ts";

export async function auditEvents(db: Db): Promise<void> {
  await db.schema
    .createTable("audit_events")
    .addColumn("id", "integer", (column) => column.primaryKey().autoIncrement())
    .addColumn("at", "bigint", (column) => column.notNull())
    .addColumn("owner", "text", (column) => column.notNull())
    .addColumn("size", "integer", (column) => column.notNull())
    .addColumn("body", "text", (column) => column.notNull())
    .execute();
  await db.schema.createIndex("audit_events_by_time").on("audit_events").columns(["at", "id"]).execute();
  await db.schema.createIndex("audit_events_by_owner").on("audit_events").columns(["owner", "id", "size"]).execute();
}
