import { EventEmitter, once } from "node:events";
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { Kysely, type SqliteDatabase, SqliteDialect } from "kysely";
import { LRUCache } from "lru-cache";
import { Failure, hasCode, messageOf } from "../support/errors.ts";
import { migrate } from "./migrate.ts";
import type { Db, Tables } from "./tables.ts";

/** A write transaction. Writers run one at a time, so none may wait on the network or use the store's own `db`. */
export interface Tx {
  readonly db: Db;
  readonly now: number;
}

export class Store {
  /** For single queries. Several that must agree belong in `read`. */
  readonly db: Db;
  readonly now: () => number;
  readonly #events = new EventEmitter().setMaxListeners(0);
  #commits = 0;

  private constructor(db: Db, now: () => number) {
    this.db = db;
    this.now = now;
  }

  /** Opens or creates the SQLite store in `file`, which may be ":memory:". */
  static async open(file: string, now: () => number = Date.now): Promise<Store> {
    const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: async () => openSqlite(file) }) });
    try {
      await migrate(db, file);
    } catch (error) {
      await db.destroy();
      if (!hasCode(error, "SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN")) throw error;
      throw new Failure(`cannot open the store at ${file}: ${messageOf(error)}`);
    }
    return new Store(db, now);
  }

  /** Rises with each write, before it is acknowledged. What was read at one count is current while the count stands. */
  get commits(): number {
    return this.#commits;
  }

  read<T>(work: (db: Db) => Promise<T>): Promise<T> {
    return this.db.transaction().execute(work);
  }

  /** Runs `work` and commits it to disk. A dry run does all the same, and then rolls back. */
  async write<T>(work: (tx: Tx) => Promise<T>, { dryRun = false } = {}): Promise<T> {
    const db = await this.db.startTransaction().execute();
    let result: T;
    try {
      result = await work({ db, now: this.now() });
      await (dryRun ? db.rollback() : db.commit()).execute();
    } catch (error) {
      await db.rollback().execute();
      throw error;
    }
    if (!dryRun) {
      this.#commits++;
      this.#events.emit("commit");
    }
    return result;
  }

  /** Resolves once `commits` has passed `seen`, or the signal aborts. */
  async changedSince(seen: number, signal: AbortSignal): Promise<void> {
    if (this.#commits === seen) await once(this.#events, "commit", { signal }).catch(() => undefined);
  }

  close(): Promise<void> {
    return this.db.destroy();
  }
}

function openSqlite(file: string): SqliteDatabase {
  mkdirSync(dirname(file), { recursive: true });
  const database = new Database(file);
  database.pragma("journal_mode = WAL");
  // In WAL mode anything less can lose an acknowledged write when the power fails.
  database.pragma("synchronous = FULL");
  database.pragma("foreign_keys = ON");
  const statements = new LRUCache<string, Database.Statement>({ max: 300, memoMethod: (sql) => database.prepare(sql) });
  return {
    close: () => database.close(),
    // After a full disk SQLite has rolled back by itself, and would refuse to do so again.
    prepare: (sql) => statements.memo(sql === "rollback" && !database.inTransaction ? "select 1" : sql),
  };
}
