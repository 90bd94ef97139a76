import { type Kysely, PostgresAdapter, sql } from "kysely";
import type { TableShape } from "./schema.ts";
import type { Db } from "./tables.ts";

// Generic export and import of whole tables, for either database.

export type Row = Record<string, unknown>;

const ROWS_PER_BATCH = 200;
const BYTES_PER_BATCH = 4 * 1024 * 1024;

const untyped = (db: Db) => db as unknown as Kysely<Record<string, Row>>;
const isPostgres = (db: Db) => db.getExecutor().adapter instanceof PostgresAdapter;

/** Streams a table's rows. It must run in a transaction that does nothing else until the rows end. */
export async function* readRows(db: Db, { name, columns }: TableShape): AsyncGenerator<Row> {
  const all = untyped(db).selectFrom(name).select(columns);
  if (!isPostgres(db)) return yield* all.stream();
  const cursor = sql.id(`all_${name}`);
  await sql`declare ${cursor} no scroll cursor for ${all}`.execute(db);
  for (;;) {
    const { rows } = await sql<Row>`fetch ${sql.lit(ROWS_PER_BATCH)} from ${cursor}`.execute(db);
    if (rows.length === 0) break;
    yield* rows;
  }
  await sql`close ${cursor}`.execute(db);
}

export async function removeRows(db: Db, { name }: TableShape): Promise<void> {
  await untyped(db).deleteFrom(name).execute();
}

export async function insertRows(db: Db, { name, serial }: TableShape, rows: AsyncIterable<Row>): Promise<void> {
  let [batch, bytes]: [Row[], number] = [[], 0];
  async function flush(): Promise<void> {
    if (batch.length > 0) await untyped(db).insertInto(name).values(batch).execute();
    [batch, bytes] = [[], 0];
  }
  for await (const row of rows) {
    for (const value of Object.values(row)) bytes += (value as { length?: number } | null)?.length ?? 0;
    if (batch.push(row) === ROWS_PER_BATCH || bytes > BYTES_PER_BATCH) await flush();
  }
  await flush();
  // Unlike SQLite, PostgreSQL would go on numbering from 1.
  if (serial && isPostgres(db)) {
    const sequence = sql`pg_get_serial_sequence(${name}, ${serial})`;
    await sql`select setval(${sequence}, max(${sql.ref(serial)})) from ${sql.table(name)}`.execute(db);
  }
}
