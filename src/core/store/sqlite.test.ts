import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "#core/support/testing/scratch";
import { STORE_FORMAT } from "./migrate.ts";
import { ObjectTable } from "./objects.ts";
import { writeSetting } from "./settings.ts";
import { Store } from "./store.ts";

const storeFile = () => join(scratchFolder(), "berth.db");

test("a store from a newer version is refused, untouched", async () => {
  const file = storeFile();
  const store = await Store.open(file);
  await store.write(({ db }) => writeSetting(db, "format", String(STORE_FORMAT + 1)));
  await store.close();
  const before = await readFile(file);

  await expect(Store.open(file)).rejects.toThrow("from a newer Berth");
  expect((await readFile(file)).equals(before)).toBe(true);
});

test("a file that is no store is named", async () => {
  const file = storeFile();
  await writeFile(file, "not a database, but long enough to be read as the header of one".repeat(10));
  await expect(Store.open(file)).rejects.toThrow(`cannot open the store at ${file}`);
});

test("a write waits for the disk unless it says otherwise, whichever others come before it or with it", async () => {
  const store = await Store.open(storeFile());
  onTestFinished(() => store.close());
  const FULL = 2;
  const waits = async ({ db }) => (await sql`pragma synchronous`.execute(db)).rows[0].synchronous === FULL;
  const hasty = { durable: false };
  for (const _ of ["first", "again"]) {
    expect([await store.write(waits, hasty), await store.write(waits)]).toEqual([false, true]);
  }

  let late: Promise<boolean> | undefined;
  await store.write(async () => {
    late = store.write(waits);
  }, hasty);
  expect(await late).toBe(true);
});

test("when the database is full, exactly the acknowledged writes are stored, and later ones work", async () => {
  const store = await Store.open(":memory:");
  onTestFinished(() => store.close());
  const notes = new ObjectTable("notes");
  const put = (name, text = "") => store.write((tx) => notes.put(tx, { metadata: { name, annotations: { text } } }));
  await sql`pragma max_page_count = 200`.execute(store.db);
  const outcomes = await Promise.allSettled([put("a"), put("huge", "x".repeat(2_000_000)), put("b")]);
  expect(outcomes[1]).toMatchObject({ reason: { code: "SQLITE_FULL" } });
  await put("later");
  const acknowledged = outcomes.flatMap((one) => (one.status === "fulfilled" ? [one.value.metadata.name] : []));
  expect((await notes.list(store.db)).map(({ metadata }) => metadata.name)).toEqual([...acknowledged, "later"]);
});
