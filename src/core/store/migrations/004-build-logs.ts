import type { Db } from "../tables.ts";

export async function buildLogs(db: Db): Promise<void> {
  await db.schema
    .createTable("build_logs")
    .addColumn("build_uid", "text", (column) => column.notNull())
    .addColumn("start", "bigint", (column) => column.notNull())
    .addColumn("size", "integer", (column) => column.notNull())
    .addColumn("text", "text", (column) => column.notNull())
    .addPrimaryKeyConstraint("build_logs_key", ["build_uid", "start"])
    .execute();
}
