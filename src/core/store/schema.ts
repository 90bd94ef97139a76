import Database from "better-sqlite3";
import { Kysely, SqliteDialect, sql } from "kysely";
import { migrate } from "./migrate.ts";
import type { Db, Tables } from "./tables.ts";

/** What a backup needs to know to copy a table. */
export interface TableShape {
  name: string;
  columns: string[];
  /** The columns that hold bytes. */
  binary: string[];
  /** The column that the database numbers by itself. */
  serial: string | undefined;
  /** How many rows it has in a new store. */
  initialRows: number;
}

/** A store in SQLite with the tables of a given format, for no server to use. */
export async function openScratch(file: string, format: number): Promise<Db> {
  const database = new Database(file);
  database.pragma("foreign_keys = ON");
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });
  await db.transaction().execute((transaction) => migrate(transaction, file, format));
  return db;
}

/** Every table that the migrations up to a format make, each after those that it refers to. */
export async function tablesAt(format: number): Promise<TableShape[]> {
  const db = await openScratch(":memory:", format);
  try {
    const found = new Map((await db.introspection.getTables()).map((table) => [table.name, table]));
    const ordered: TableShape[] = [];
    async function add(name: string): Promise<void> {
      const columns = found.get(name)?.columns;
      if (!found.delete(name) || !columns) return;
      const parents = await sql<{ table: string }>`select "table" from pragma_foreign_key_list(${name})`.execute(db);
      for (const { table } of parents.rows) await add(table);
      ordered.push({
        name,
        columns: columns.map((column) => column.name),
        binary: columns.filter(({ dataType }) => dataType.toLowerCase() === "blob").map((column) => column.name),
        serial: columns.find((column) => column.isAutoIncrementing)?.name,
        initialRows: await countRows(db, name),
      });
    }
    for (const name of found.keys()) await add(name);
    return ordered;
  } finally {
    await db.destroy();
  }
}

export async function countRows(db: Db, table: string): Promise<number> {
  const { rows } = await sql<{ count: number }>`select count(*) as count from ${sql.table(table)}`.execute(db);
  return Number(rows[0]?.count);
}
