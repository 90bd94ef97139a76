import { EventEmitter, once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { CompiledQuery, Kysely, SqliteDialect } from "kysely";
import { Failure, hasCode, messageOf } from "../support/errors.ts";
import { migrate } from "./migrate.ts";
import { followChanges, openSqlite, setDurability, type Topic } from "./sqlite.ts";
import type { Db, Tables } from "./tables.ts";

/** A write transaction. Writers run one at a time, so none may wait on the network or use the store's own `db`. */
export interface Tx {
  readonly db: Db;
  readonly now: number;
}

interface Write {
  work(tx: Tx): Promise<unknown>;
  dryRun: boolean;
  durable: boolean;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** How long writes may go on joining one commit, while readers wait. */
const GROUP_MS = 10;

const SAVEPOINT = CompiledQuery.raw("savepoint write");
const UNDO = CompiledQuery.raw("rollback to savepoint write");
const RELEASE = CompiledQuery.raw("release savepoint write");

export class Store {
  /** For single queries. Several that must agree belong in `read`. */
  readonly db: Db;
  readonly now: () => number;
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #waiting: Write[] = [];
  readonly #changedAt = new Map<Topic, number>();
  #writing: Promise<void> | undefined;
  #durable = true;
  #commits = 0;
  #moment = 0;

  private constructor(file: string, now: () => number) {
    const database = async () => openSqlite(file, (topic) => void this.#changedAt.set(topic, ++this.#moment));
    this.db = new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });
    this.now = now;
  }

  /** Opens or creates the SQLite store in `file`, which may be ":memory:". */
  static async open(file: string, now: () => number = Date.now): Promise<Store> {
    const store = new Store(file, now);
    try {
      await migrate(store.db, file);
      await followChanges(store.db);
    } catch (error) {
      await store.close();
      if (!hasCode(error, "SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN")) throw error;
      throw new Failure(`cannot open the store at ${file}: ${messageOf(error)}`);
    }
    return store;
  }

  /** Rises with each write, before it is acknowledged. What was read at one count is current while the count stands. */
  get commits(): number {
    return this.#commits;
  }

  /** Take it before a read, to ask `unchanged` later. */
  get moment(): number {
    return this.#moment;
  }

  /** Whether what was read of these topics after `moment` is still true. */
  unchanged(topics: readonly Topic[], moment: number): boolean {
    return topics.every((topic) => (this.#changedAt.get(topic) ?? 0) <= moment);
  }

  read<T>(work: (db: Db) => Promise<T>): Promise<T> {
    return this.db.transaction().execute(work);
  }

  /**
   * Runs `work` and commits it to disk. A dry run does all the same, and then rolls back. Writes run in the order
   * of their calls; those that arrive together share one commit, and each still fails alone. One that is not
   * `durable` does not wait for the disk: it outlasts a crash of the server, but perhaps not one of the machine.
   */
  write<T>(work: (tx: Tx) => Promise<T>, { dryRun = false, durable = true } = {}): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#waiting.push({ work, dryRun, durable, resolve, reject });
      this.#writing ??= this.#writeAll();
    });
  }

  /** Resolves once `commits` has passed `seen`, or the signal aborts. */
  async changedSince(seen: number, signal: AbortSignal): Promise<void> {
    if (this.#commits === seen) await once(this.#events, "commit", { signal }).catch(() => undefined);
  }

  async close(): Promise<void> {
    await this.#writing;
    await this.db.destroy();
  }

  async #writeAll(): Promise<void> {
    do {
      await nextTurn();
      await this.#commitGroup();
    } while (this.#waiting.length > 0);
    this.#writing = undefined;
  }

  async #commitGroup(): Promise<void> {
    const group = this.#waiting.splice(0, 1);
    const answers: (() => void)[] = [];
    const durable = group.some((write) => write.durable) || this.#waiting.some((write) => write.durable);
    try {
      if (durable !== this.#durable) await setDurability(this.db, durable);
      this.#durable = durable;
      await this.db.transaction().execute(async (db) => {
        const closesAt = performance.now() + GROUP_MS;
        for (const write of group) {
          answers.push(await this.#attempt(db, write));
          const mayJoin = durable || !this.#waiting[0]?.durable;
          if (mayJoin && performance.now() < closesAt) group.push(...this.#waiting.splice(0, 1));
        }
      });
    } catch (error) {
      for (const { reject } of group) reject(error);
      return;
    }
    for (const answer of answers) answer();
  }

  /** Gives the function that tells the writer how it went, once the commit is on disk. */
  async #attempt(db: Db, { work, dryRun, resolve, reject }: Write): Promise<() => void> {
    await db.executeQuery(SAVEPOINT);
    try {
      const result = await work({ db, now: this.now() });
      if (dryRun) await db.executeQuery(UNDO);
      await db.executeQuery(RELEASE);
      return () => {
        if (!dryRun) this.#events.emit("commit", ++this.#commits);
        resolve(result);
      };
    } catch (error) {
      // If the database has given up the whole transaction, as on a full disk, the whole group fails.
      await db.executeQuery(UNDO).catch(() => Promise.reject(error));
      await db.executeQuery(RELEASE);
      return () => reject(error);
    }
  }
}
