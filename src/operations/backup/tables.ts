import { rm } from "node:fs/promises";
import { migrate, STORE_FORMAT } from "#core/store/migrate";
import { insertRows, type Row, readRows, removeRows } from "#core/store/rows";
import { countRows, openScratch, type TableShape, tablesAt } from "#core/store/schema";
import type { SettingKey } from "#core/store/settings";
import type { Db, Tables } from "#core/store/tables";
import type { Archive, ArchiveWriter } from "./archive.ts";
import { type BackupManifest, type BackupObject, DamagedBackup } from "./manifest.ts";

// The migrations say which tables there are, so a new one is backed up with no change here.

const LEFT_OUT: string[] = [
  // These describe one blob store, and would be wrong for a copy.
  "bucket_objects",
  "bucket_uploads",
  // A restore would revive the sessions that have been signed out since, and the links that have been used.
  "console_passes",
] satisfies (keyof Tables)[];
/** The settings that describe one database, and would be wrong for a copy. */
const OWN_SETTINGS: string[] = ["format", "id", "blobs", "restoring", "restored-from"] satisfies SettingKey[];

export type RowReader = (table: TableShape) => AsyncIterable<Row>;

export async function copiedTables(format: number): Promise<TableShape[]> {
  return (await tablesAt(format)).filter(({ name }) => !LEFT_OUT.includes(name));
}

export async function saveTables(
  archive: ArchiveWriter,
  snapshot: Db,
  format: number,
): Promise<BackupManifest["tables"]> {
  async function* encoded(table: TableShape): AsyncGenerator<Row> {
    for await (const row of readRows(snapshot, table))
      yield withBinary(table, row, (bytes) => (bytes as Buffer).toString("base64"));
  }
  const tables: BackupManifest["tables"] = {};
  for (const table of await copiedTables(format)) tables[table.name] = await archive.addList(encoded(table));
  return tables;
}

export function savedTable(archive: Archive, { tables }: BackupManifest, name: string): BackupObject {
  const list = tables[name];
  if (!list) throw new DamagedBackup(archive.folder, `it lacks the table ${name}`);
  return list;
}

/**
 * Gives `work` the backup's rows in today's format. Those of an earlier one are put into a scratch store of that
 * format, which is then migrated as any other store would be.
 */
export async function withCurrentRows<T>(
  archive: Archive,
  manifest: BackupManifest,
  scratchFile: string,
  work: (rowsOf: RowReader) => Promise<T>,
): Promise<T> {
  async function* saved(table: TableShape): AsyncGenerator<Row> {
    for await (const row of archive.readList<Row>(savedTable(archive, manifest, table.name)))
      yield withBinary(table, row, (text) => Buffer.from(text as string, "base64"));
  }
  const { format } = manifest.store;
  if (format === STORE_FORMAT) return work(saved);

  const removeScratch = () => Promise.all(["", "-journal"].map((end) => rm(scratchFile + end, { force: true })));
  await removeScratch();
  const [tables, scratch] = [await copiedTables(format), await openScratch(scratchFile, format)];
  try {
    return await scratch.transaction().execute(async (db) => {
      await fillTables(db, tables, saved);
      await migrate(db, scratchFile);
      return work((table) => readRows(db, table));
    });
  } finally {
    await scratch.destroy();
    await removeScratch();
  }
}

export async function fillTables(db: Db, tables: TableShape[], rowsOf: RowReader): Promise<void> {
  async function* sharedSettings(rows: AsyncIterable<Row>): AsyncGenerator<Row> {
    for await (const row of rows) if (!OWN_SETTINGS.includes(String(row.key))) yield row;
  }
  for (const table of tables.toReversed()) if (table.name !== "settings") await removeRows(db, table);
  for (const table of tables)
    await insertRows(db, table, table.name === "settings" ? sharedSettings(rowsOf(table)) : rowsOf(table));
}

/** The tables that hold more than a new store's do. */
export async function tablesInUse(db: Db, format: number): Promise<string[]> {
  const settings = db.selectFrom("settings").select("key").where("key", "not in", OWN_SETTINGS);
  const used = [];
  for (const { name, initialRows } of await copiedTables(format)) {
    const rows = name === "settings" ? (await settings.execute()).length + initialRows : await countRows(db, name);
    if (rows > initialRows) used.push(name);
  }
  return used;
}

function withBinary({ binary }: TableShape, row: Row, convert: (value: unknown) => unknown): Row {
  for (const column of binary) if (row[column] !== null) row[column] = convert(row[column]);
  return row;
}
