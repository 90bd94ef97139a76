import type { Db } from "../tables.ts";

export async function bucket(db: Db): Promise<void> {
  await db.schema
    .createTable("bucket_objects")
    .addColumn("digest", "text", (column) => column.primaryKey().notNull())
    .addColumn("key", "text", (column) => column.notNull().unique())
    .execute();
  await db.schema
    .createTable("bucket_uploads")
    .addColumn("id", "text", (column) => column.primaryKey().notNull())
    .addColumn("stem", "text", (column) => column.notNull().unique())
    .addColumn("version", "integer", (column) => column.notNull())
    .addColumn("layout", "text", (column) => column.notNull())
    .addColumn("touched_at", "bigint", (column) => column.notNull())
    .execute();
}
