import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { STORE_FORMAT } from "./migrate.ts";
import { ObjectTable } from "./objects.ts";
import { readSetting, writeSetting } from "./settings.ts";
import { Store } from "./store.ts";

const things = new ObjectTable("things");
const thing = (name) => ({ metadata: { namespace: "a", name } });

async function storeFile() {
  const folder = await mkdtemp(join(tmpdir(), "berth-store-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  return join(folder, "berth.db");
}

test("what was written is there after reopening", async () => {
  const file = await storeFile();
  const first = await Store.open(file);
  const written = await first.write((tx) => things.put(tx, thing("one")));
  await first.close();

  const second = await Store.open(file);
  expect(await things.list(second.db)).toEqual([written]);
  expect(await readSetting(second.db, "format")).toBe(String(STORE_FORMAT));
  await second.close();
});

test("a failed write and a dry run leave nothing, not even in the feed", async () => {
  const store = await Store.open(":memory:");
  const failing = store.write(async (tx) => {
    await things.put(tx, thing("failed"));
    throw new Error("no");
  });
  const dry = store.write((tx) => things.put(tx, thing("dry")), { dryRun: true });
  const real = store.write((tx) => things.put(tx, thing("real")));
  await expect(failing).rejects.toThrow("no");
  await dry;
  const written = await real;
  expect(await things.list(store.db)).toEqual([written]);
  expect((await things.changesAfter(store.db, 0, 10)).map(({ after }) => after)).toEqual([written]);
});

test("a store from a newer version is refused, untouched", async () => {
  const file = await storeFile();
  const store = await Store.open(file);
  await store.write(({ db }) => writeSetting(db, "format", String(STORE_FORMAT + 1)));
  await store.close();
  const before = await readFile(file);

  await expect(Store.open(file)).rejects.toThrow("from a newer Berth");
  expect((await readFile(file)).equals(before)).toBe(true);
});

test("a file that is no store is named", async () => {
  const file = await storeFile();
  await writeFile(file, "not a database, but long enough to be read as the header of one".repeat(10));
  await expect(Store.open(file)).rejects.toThrow(`cannot open the store at ${file}`);
});

test("a write waits for the disk unless it says otherwise, whichever others come before it or with it", async () => {
  const store = await Store.open(await storeFile());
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
