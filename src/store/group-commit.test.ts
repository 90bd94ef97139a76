import { sql } from "kysely";
import { afterEach, beforeEach, expect, test } from "vitest";
import { ObjectTable } from "./objects.ts";
import { ReadCache } from "./read-cache.ts";
import { Store, type Tx } from "./store.ts";

const [notes, others] = [new ObjectTable("notes"), new ObjectTable("others")];
const put = (name: string) => (tx: Tx) => notes.put(tx, { metadata: { name } });
const names = async () => (await notes.list(store.db)).map(({ metadata }) => metadata?.name);

let store: Store;
beforeEach(async () => {
  store = await Store.open(":memory:");
});
afterEach(() => store.close());

test("writes that arrive together run in order, and each fails or is undone alone", async () => {
  const outcomes = await Promise.allSettled([
    store.write(put("a")),
    store.write((tx) => put("failed")(tx).then(() => Promise.reject(new Error("no")))),
    store.write(put("dry"), { dryRun: true }),
    store.write(put("b")),
  ]);
  expect(outcomes).toMatchObject([
    { value: { metadata: { resourceVersion: "2" } } },
    { reason: { message: "no" } },
    { status: "fulfilled" },
    { value: { metadata: { resourceVersion: "3" } } },
  ]);
  expect([await names(), store.commits]).toEqual([["a", "b"], 2]);
});

test("when the database is full, exactly the acknowledged writes are stored, and later ones work", async () => {
  await sql`pragma max_page_count = 200`.execute(store.db);
  const huge = (tx: Tx) => notes.put(tx, { metadata: { name: "huge", annotations: { text: "x".repeat(2_000_000) } } });
  const outcomes = await Promise.allSettled([put("a"), huge, put("b")].map((work) => store.write(work)));
  expect(outcomes[1]).toMatchObject({ reason: { code: "SQLITE_FULL" } });
  await store.write(put("later"));
  const acknowledged = outcomes.flatMap((one) => (one.status === "fulfilled" ? [one.value.metadata?.name] : []));
  expect(await names()).toEqual([...acknowledged, "later"]);
});

test("a cached read lasts until its own topic changes, also if that happens while it is read", async () => {
  const cache = new ReadCache<number>(store, 10_000);
  let reads = 0;
  const count = () =>
    cache.get("count", async (db) => {
      reads++;
      return { value: (await notes.list(db)).length, topics: ["objects notes"] };
    });
  expect(await count()).toBe(0);
  await store.write((tx) => others.put(tx, { metadata: { name: "a" } }));
  expect([await count(), reads]).toEqual([0, 1]);

  await store.write(put("a"));
  await Promise.all([count(), store.write(put("b"))]);
  expect(await count()).toBe(2);
  await store.write((tx) => notes.remove(tx, { name: "a" }));
  expect(await count()).toBe(1);
});
