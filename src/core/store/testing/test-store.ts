import { randomUUID } from "node:crypto";
import { fingerprint } from "#core/support/cache";
import { Store } from "../store.ts";

// With BERTH_TEST_STORE=postgres, the unit tests run on PostgreSQL. This file is also their global setup.

export async function setup(): Promise<(() => Promise<void>) | undefined> {
  if (process.env.BERTH_TEST_STORE !== "postgres") return undefined;
  const server = await (await import("./test-postgres.ts")).TestPostgres.start();
  process.env.BERTH_TEST_POSTGRES = server.url;
  return () => server.destroy();
}

/** The database that stands for an SQLite file in this run, or undefined if the run is on SQLite. */
export async function postgresInsteadOf(file: string): Promise<string | undefined> {
  const url = process.env.BERTH_TEST_POSTGRES;
  if (!url) return undefined;
  const { ensureDatabase } = await import("./test-postgres.ts");
  return ensureDatabase(url, `test_${fingerprint(file === ":memory:" ? randomUUID() : file)}`);
}

export async function openTestStore(file = ":memory:", now?: () => number): Promise<Store> {
  return Store.open((await postgresInsteadOf(file)) ?? file, now);
}
