import { mkdirSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import type { SqliteDatabase, SqliteStatement } from "kysely";
import { LRUCache } from "lru-cache";
import { hasCode, noRoom, unlessThrows } from "#core/support/errors";
import { type ChangeTracker, type Topic, TRIGGERS } from "./changes.ts";
import { Reserve, restoreLog } from "./sqlite-reserve.ts";

/** How SQLite fails if it has no room or no inode for the file in which processes share the log's index. */
const NO_SHARED_INDEX = ["SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN", "SQLITE_CANTOPEN"];
const WORTH_REOPENING = { bytes: 1024 * 1024, inodes: 8 };

/** The one connection to an SQLite file. On a full disk it opens in a restricted way, until it is reopened. */
export class SqliteFile implements SqliteDatabase {
  reserve: Reserve | undefined;
  readonly #path: string;
  readonly #statements = new LRUCache<string, Database.Statement>({
    max: 300,
    memoMethod: (text) => this.#database.prepare(text),
  });
  #database!: Database.Database;
  #waitsForDisk = true;
  /** The log's index is in this process's memory, so no other process can read the file. */
  #isExclusive = false;
  #isFrozen = false;

  constructor(path: string) {
    this.#path = path;
  }

  /** Whether all runs in one transaction that is never committed. */
  get isFrozen(): boolean {
    return this.#isFrozen;
  }

  get isRestricted(): boolean {
    return this.#isExclusive || this.#isFrozen;
  }

  /** Whether it is restricted, and the disk now has the room whose lack made it so. */
  get shouldReopen(): boolean {
    if (!this.isRestricted) return false;
    const { bavail, bsize, files, ffree } = statfsSync(this.#path);
    return bavail * bsize >= WORTH_REOPENING.bytes && (files === 0 || ffree >= WORTH_REOPENING.inodes);
  }

  open(): void {
    mkdirSync(dirname(this.#path), { recursive: true });
    try {
      this.#connect("NORMAL");
    } catch (error) {
      if (!hasCode(error, ...NO_SHARED_INDEX)) throw error;
      this.#connect("EXCLUSIVE");
    }
  }

  /** Keeps all further changes in memory, so that a migration with no room can run and its tables be read. */
  freeze(): void {
    this.#database.exec("pragma cache_spill = OFF; begin");
    this.#isFrozen = true;
  }

  followChanges(changes: ChangeTracker): void {
    this.#database.function("note_change", (topic) => changes.noteChange(topic as Topic));
    for (const { name, table, event, side, topic } of TRIGGERS) {
      const note = `select note_change(${topic.replace("ROW", side)})`;
      this.#database.exec(`create temp trigger ${name} after ${event} on ${table} begin ${note}; end`);
    }
  }

  keepReserve(): void {
    this.reserve = new Reserve(this.#database);
  }

  /** As `Reserve.guard`. While it is frozen, a write may change nothing, since it would be lost. */
  guard(isEssential: boolean): (() => void) | undefined {
    if (!this.#isFrozen) return this.reserve?.guard(isEssential);
    const changedRows = () => this.#statements.memo("select total_changes()").pluck().get();
    const before = changedRows();
    return () => {
      if (changedRows() !== before) throw noRoom();
    };
  }

  /** A commit that waits for the disk makes all before it durable too. */
  waitForDisk(waits: boolean): void {
    if (waits !== this.#waitsForDisk) this.#database.pragma(`synchronous = ${waits ? "FULL" : "NORMAL"}`);
    this.#waitsForDisk = waits;
  }

  prepare(text: string): SqliteStatement {
    // A pragma takes effect when it is compiled, so it must be compiled each time.
    if (text.startsWith("pragma ")) return this.#database.prepare(text);
    // After a full disk SQLite has rolled back by itself, and would refuse to do so again.
    return this.#statements.memo(text === "rollback" && !this.#database.inTransaction ? "select 1" : text);
  }

  close(): void {
    this.#database?.close();
    this.#statements.clear();
    unlessThrows(() => restoreLog(this.#path));
  }

  #connect(locking: "NORMAL" | "EXCLUSIVE"): void {
    this.#database = new Database(this.#path);
    try {
      this.#database.pragma(`locking_mode = ${locking}`);
      this.#database.pragma("journal_mode = WAL");
      // In WAL mode anything less can lose an acknowledged write when the power fails.
      this.#database.pragma("synchronous = FULL");
      this.#database.pragma("foreign_keys = ON");
      this.#database.pragma("temp_store = MEMORY");
    } catch (error) {
      this.close();
      throw error;
    }
    this.#waitsForDisk = true;
    this.#isExclusive = locking === "EXCLUSIVE";
    this.#isFrozen = false;
  }
}
