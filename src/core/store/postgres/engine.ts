import { Kysely, sql } from "kysely";
import { DAY, SECOND } from "#core/support/duration";
import { Failure, messageOf } from "#core/support/errors";
import type { Changes } from "../changes.ts";
import { type Engine, StoreUnavailable, type Term } from "../engine.ts";
import { migrate, STORE_FORMAT } from "../migrate.ts";
import type { Db, Tables } from "../tables.ts";
import { BEGIN_WRITE, LOCK_FOR_WRITING, PREPARE } from "./coordination.ts";
import { postgresDialect } from "./dialect.ts";
import { Session } from "./session.ts";
import { isWellFormed, withoutSecrets } from "./url.ts";

const OLDEST_VERSION = 14;
const MIGRATION_MS = DAY;
const RECONNECT_EVERY_MS = SECOND / 4;

export async function openPostgres(url: string, changes: Changes): Promise<Engine> {
  if (!isWellFormed(url)) throw new Failure("the store's URL is not of the form postgres://USER@HOST/DATABASE");
  const location = withoutSecrets(url);
  await prepare(url, location).catch((error: unknown) => {
    throw error instanceof Failure ? error : new Failure(`cannot open the store at ${location}: ${messageOf(error)}`);
  });
  const engine = new PostgresEngine(url, changes);
  await engine.catchUp();
  return engine;
}

/** Replicas that start together take turns, and all but the first find nothing to migrate. */
async function prepare(url: string, location: string): Promise<void> {
  const patient = new Kysely<Tables>({ dialect: postgresDialect(url, MIGRATION_MS) });
  try {
    await patient.transaction().execute(async (db) => {
      await requireFitDatabase(db, location);
      await sql.raw(LOCK_FOR_WRITING).execute(db);
      await migrate(db, location);
      await sql.raw(PREPARE).execute(db);
    });
  } finally {
    await patient.destroy();
  }
}

async function requireFitDatabase(db: Db, location: string): Promise<void> {
  const { rows } = await sql<{ version: number; encoding: string }>`select
      current_setting('server_version_num')::int / 10000 as version,
      current_setting('server_encoding') as encoding`.execute(db);
  const { version = 0, encoding } = rows[0] ?? {};
  if (version < OLDEST_VERSION)
    throw new Failure(`${location} runs PostgreSQL ${version}; Berth needs ${OLDEST_VERSION} or later`);
  if (encoding !== "UTF8") throw new Failure(`${location} has the encoding ${encoding}; Berth needs UTF8`);
}

/** Writers take turns here too, so that whatever is true of the tables under SQLite is true under PostgreSQL. */
class PostgresEngine implements Engine {
  readonly db: Db;
  readonly location: string;
  readonly isShared = true;
  readonly #url: string;
  readonly #changes: Changes;
  readonly #reconnecting: NodeJS.Timeout;
  #session: Session;

  constructor(url: string, changes: Changes) {
    this.db = new Kysely<Tables>({ dialect: postgresDialect(url) });
    this.location = withoutSecrets(url);
    this.#url = url;
    this.#changes = changes;
    this.#session = new Session(url, changes);
    this.#reconnecting = setInterval(() => this.#session.hasEnded && this.#reconnect(), RECONNECT_EVERY_MS).unref();
  }

  read<T>(work: (db: Db) => Promise<T>): Promise<T> {
    return this.db.transaction().setIsolationLevel("repeatable read").setAccessMode("read only").execute(work);
  }

  /** Every commit is durable, since a replica outlives a crash of the database, and would miss what that undid. */
  async write(_durable: boolean, work: (db: Db, term: number) => Promise<void>): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      const [clock] = (await sql.raw<{ term: number; format: string }>(BEGIN_WRITE).execute(db)).rows;
      if (Number(clock?.format) !== STORE_FORMAT || !clock)
        throw new StoreUnavailable("a newer Berth has migrated the store, so this replica no longer writes to it");
      await work(db, clock.term);
    });
    await this.catchUp();
  }

  async catchUp(): Promise<void> {
    await this.#session.catchUp().catch(() => this.#changes.noteAnyChange());
  }

  async tryToLead(): Promise<Term | undefined> {
    return this.#session.tryToLead();
  }

  async close(): Promise<void> {
    clearInterval(this.#reconnecting);
    await Promise.all([this.#session.end(), this.db.destroy()]);
  }

  #reconnect(): void {
    this.#session = new Session(this.#url, this.#changes);
    void this.catchUp();
  }
}
