import { Kysely, SqliteDialect, sql } from "kysely";
import { SECOND } from "#core/support/duration";
import { Failure, hasCode, isDiskFull, messageOf, unlessThrows } from "#core/support/errors";
import type { ChangeTracker } from "./changes.ts";
import type { Engine } from "./engine.ts";
import { migrate } from "./migrate.ts";
import { SqliteFile } from "./sqlite-file.ts";
import type { Db, Tables } from "./tables.ts";

const REOPEN_EVERY_MS = SECOND;

export async function openSqlite(path: string, changes: ChangeTracker, keepsReserve = false): Promise<Engine> {
  const file = new SqliteFile(path);
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: file }) });
  let reopening: NodeJS.Timeout | undefined;

  /** Runs `work` while nothing else uses the connection. */
  const alone = <T>(work: (connection: Db) => Promise<T>) => db.connection().execute(work);

  async function open(connection: Db): Promise<void> {
    file.open();
    try {
      await connection.transaction().execute((transaction) => migrate(transaction, path));
    } catch (error) {
      if (!keepsReserve || !isDiskFull(error)) throw error;
      file.freeze();
      await migrate(connection, path);
    }
    file.followChanges(changes);
    if (keepsReserve) file.keepReserve();
    clearInterval(reopening);
    if (file.isRestricted) reopening = setInterval(() => alone(reopenIfDue).catch(() => {}), REOPEN_EVERY_MS).unref();
  }

  async function reopenIfDue(connection: Db): Promise<void> {
    if (!file.shouldReopen) return;
    file.close();
    await open(connection);
  }

  try {
    await alone(open);
  } catch (error) {
    await db.destroy();
    if (!hasCode(error, "SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN")) throw error;
    throw new Failure(`cannot open the store at ${path}: ${messageOf(error)}`);
  }
  return {
    db,
    location: path,
    isShared: false,
    read: (work) => alone((connection) => (file.isFrozen ? work(connection) : connection.transaction().execute(work))),
    write: (durable, work) =>
      alone(async (connection) => {
        await reopenIfDue(connection);
        if (file.isFrozen) return work(connection, 0);
        file.waitForDisk(durable);
        file.reserve?.beforeTransaction();
        await connection.transaction().execute((transaction) => work(transaction, 0));
        // The write is committed, whatever becomes of this.
        unlessThrows(() => file.reserve?.refill());
      }),
    guardRoom: (isEssential) => file.guard(isEssential),
    catchUp: async () => undefined,
    // The one server that has the file needs no election.
    tryToLead: async () => undefined,
    async close() {
      if (file.isRestricted) await alone(async () => clearInterval(reopening));
      await db.destroy();
    },
  };
}

/** What is wrong with the database file itself. It reads every page, and blocks while it does. */
export async function checkDatabase(db: Db): Promise<string[]> {
  const { rows } = await sql<{ integrity_check: string }>`pragma integrity_check(20)`.execute(db);
  return rows.map((row) => row.integrity_check).filter((line) => line !== "ok");
}
