import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { type Kysely, type SqliteDatabase, sql } from "kysely";
import { LRUCache } from "lru-cache";
import type { Db, Tables } from "./tables.ts";

// All that the store knows of SQLite in particular.

/** A part of the store whose changes a cache can follow. */
export type Topic = "repositories" | `repository ${number}` | `objects ${string}`;

/** The topic that a row of each table belongs to, in SQL. */
const TOPICS: Partial<Record<keyof Tables, string>> = {
  repositories: "'repositories'",
  objects: "'objects ' || ROW.resource",
  repository_images: "'repository ' || ROW.repository_id",
  repository_blobs: "'repository ' || ROW.repository_id",
  tags: "'repository ' || ROW.repository_id",
  tag_events: "'repository ' || ROW.repository_id",
};

export function openSqlite(file: string, onChange: (topic: Topic) => void): SqliteDatabase {
  mkdirSync(dirname(file), { recursive: true });
  const database = new Database(file);
  database.pragma("journal_mode = WAL");
  // In WAL mode anything less can lose an acknowledged write when the power fails.
  database.pragma("synchronous = FULL");
  database.pragma("foreign_keys = ON");
  database.pragma("temp_store = MEMORY");
  database.function("note_change", (topic) => onChange(topic as Topic));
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

/** Whether commits wait for the disk from now on. One that does makes all before it durable too. */
export async function setDurability(db: Db, durable: boolean): Promise<void> {
  await sql.raw(`pragma synchronous = ${durable ? "FULL" : "NORMAL"}`).execute(db);
}

/** Triggers report every change, whichever code makes it, so no writer can forget to tell a cache. */
export async function followChanges(db: Kysely<Tables>): Promise<void> {
  for (const [table, topic] of Object.entries(TOPICS)) {
    for (const event of ["insert", "update", "delete"]) {
      // A new repository changes nothing that was found before.
      if (table === "repositories" && event === "insert") continue;
      const note = `select note_change(${topic.replace("ROW", event === "insert" ? "new" : "old")})`;
      await sql.raw(`create temp trigger ${table}_${event} after ${event} on ${table} begin ${note}; end`).execute(db);
    }
  }
}

/** What is wrong with the database file itself. It reads every page, and blocks while it does. */
export async function checkDatabase(db: Db): Promise<string[]> {
  const { rows } = await sql<{ integrity_check: string }>`pragma integrity_check(20)`.execute(db);
  return rows.map((row) => row.integrity_check).filter((line) => line !== "ok");
}
