import { existsSync } from "node:fs";
import Database from "better-sqlite3";
import { type Dialect, Kysely, SqliteDialect } from "kysely";
import { Failure, messageOf } from "#core/support/errors";
import { requireKnownFormat } from "./migrate.ts";
import { isPostgresUrl, withoutSecrets } from "./postgres/url.ts";
import { readSetting } from "./settings.ts";
import type { StoreAccess } from "./store.ts";
import type { Db, Tables } from "./tables.ts";

/** Reads a store without migrating or blocking it, so a server of an earlier release may be using it. */
export class ReadOnlyStore implements StoreAccess {
  readonly db: Db;
  readonly location: string;
  /** With SQLite, a transaction takes up a whole connection. */
  readonly #snapshots: Db;

  private constructor(location: string, dialect: () => Dialect) {
    this.location = location;
    this.db = new Kysely<Tables>({ dialect: dialect() });
    this.#snapshots = new Kysely<Tables>({ dialect: dialect() });
  }

  static async open(where: string): Promise<ReadOnlyStore> {
    let store: ReadOnlyStore;
    if (isPostgresUrl(where)) {
      const { postgresDialect } = await import("./postgres/dialect.ts");
      store = new ReadOnlyStore(withoutSecrets(where), () => postgresDialect(where));
    } else {
      if (!existsSync(where)) throw new Failure(`there is no store at ${where}. For one in PostgreSQL, give --config.`);
      const database = async () => new Database(where, { readonly: true });
      store = new ReadOnlyStore(where, () => new SqliteDialect({ database }));
    }
    try {
      requireKnownFormat(Number(await readSetting(store.db, "format")), store.location);
      return store;
    } catch (error) {
      await store.close();
      if (error instanceof Failure) throw error;
      throw new Failure(`cannot read a store at ${store.location}: ${messageOf(error)}`);
    }
  }

  /** All of `work` sees the tables as they were at its first query. It may use `db` meanwhile, and take long. */
  read<T>(work: (db: Db) => Promise<T>): Promise<T> {
    return this.#snapshots.transaction().setIsolationLevel("repeatable read").setAccessMode("read only").execute(work);
  }

  write(): Promise<never> {
    return Promise.reject(new Failure(`no server has used the store at ${this.location} with these blobs`));
  }

  async close(): Promise<void> {
    await Promise.all([this.db.destroy(), this.#snapshots.destroy()]);
  }
}
