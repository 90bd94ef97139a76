import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { Kysely, type SqliteDatabase, SqliteDialect, sql } from "kysely";
import { LRUCache } from "lru-cache";
import { Failure, hasCode, messageOf } from "#core/support/errors";
import { type ChangeTracker, type Topic, TRIGGERS } from "./changes.ts";
import type { Engine } from "./engine.ts";
import { migrate } from "./migrate.ts";
import type { Db, Tables } from "./tables.ts";

// All that the store knows of SQLite in particular.

export async function openSqlite(file: string, changes: ChangeTracker): Promise<Engine> {
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: async () => connect(file, changes) }) });
  try {
    await db.transaction().execute((transaction) => migrate(transaction, file));
    await followChanges(db);
  } catch (error) {
    await db.destroy();
    if (!hasCode(error, "SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN")) throw error;
    throw new Failure(`cannot open the store at ${file}: ${messageOf(error)}`);
  }
  let waitsForDisk = true;
  return {
    db,
    location: file,
    isShared: false,
    read: (work) => db.transaction().execute(work),
    async write(durable, work) {
      // A commit that waits for the disk makes all before it durable too.
      if (durable !== waitsForDisk) await sql.raw(`pragma synchronous = ${durable ? "FULL" : "NORMAL"}`).execute(db);
      waitsForDisk = durable;
      await db.transaction().execute((transaction) => work(transaction, 0));
    },
    catchUp: async () => undefined,
    // The one server that has the file needs no election.
    tryToLead: async () => undefined,
    close: () => db.destroy(),
  };
}

function connect(file: string, changes: ChangeTracker): SqliteDatabase {
  mkdirSync(dirname(file), { recursive: true });
  const database = new Database(file);
  database.pragma("journal_mode = WAL");
  // In WAL mode anything less can lose an acknowledged write when the power fails.
  database.pragma("synchronous = FULL");
  database.pragma("foreign_keys = ON");
  database.pragma("temp_store = MEMORY");
  database.function("note_change", (topic) => changes.noteChange(topic as Topic));
  const statements = new LRUCache<string, Database.Statement>({
    max: 300,
    memoMethod: (text) => database.prepare(text),
  });
  return {
    close: () => database.close(),
    prepare(text) {
      // A pragma takes effect when it is compiled, so it must be compiled each time.
      if (text.startsWith("pragma ")) return database.prepare(text);
      // After a full disk SQLite has rolled back by itself, and would refuse to do so again.
      return statements.memo(text === "rollback" && !database.inTransaction ? "select 1" : text);
    },
  };
}

async function followChanges(db: Db): Promise<void> {
  for (const { name, table, event, side, topic } of TRIGGERS) {
    const note = `select note_change(${topic.replace("ROW", side)})`;
    await sql.raw(`create temp trigger ${name} after ${event} on ${table} begin ${note}; end`).execute(db);
  }
}

/** What is wrong with the database file itself. It reads every page, and blocks while it does. */
export async function checkDatabase(db: Db): Promise<string[]> {
  const { rows } = await sql<{ integrity_check: string }>`pragma integrity_check(20)`.execute(db);
  return rows.map((row) => row.integrity_check).filter((line) => line !== "ok");
}
