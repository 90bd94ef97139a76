import { setMaxListeners } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { SharedInformers } from "#core/kube/informer";
import { bytesOf, FEED_BYTES, FEED_LENGTH } from "#core/store/feed";
import { ObjectTable, readRevisions } from "#core/store/objects";
import { openTestStore } from "#core/store/testing/test-store";
import { sum } from "#core/support/collections";
import { FeedWatch, requireSameNamespace, tableListWatch } from "./change-feed.ts";

const [quiet, busy, namespaces] = ["quiet", "busy", "namespaces"].map((name) => new ObjectTable(name));
const MIB = 1024 * 1024;

async function start() {
  const store = await openTestStore();
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  onTestFinished(() => {
    stop.abort();
    return store.close();
  });
  return {
    store,
    signal: stop.signal,
    watch: (revision, scope = {}) => new FeedWatch(store, { resource: "busy", ...scope }, revision, "", stop.signal),
    put: (metadata, rest = {}, table = busy) => store.write((tx) => table.put(tx, { metadata, ...rest })),
    churn: (times) =>
      store.write(async (tx) => {
        for (let count = 0; count < times; count++) await busy.put(tx, { metadata: { name: "busy" } });
      }),
  };
}

test("watches that lag get every change in order, a few in each turn", async () => {
  const { watch, churn } = await start();
  await churn(50);
  const served = [];
  const read = async (one) => {
    const revisions = [];
    while (revisions.length < 50) {
      revisions.push(Number((await one.next()).object.metadata.resourceVersion));
      served.push(one);
    }
    return revisions;
  };
  const watches = Array.from({ length: 20 }, () => watch(1));
  const all = Array.from({ length: 50 }, (_, n) => n + 2);
  expect(await Promise.all(watches.map(read))).toEqual(watches.map(() => all));
  expect(new Set(served.slice(0, served.length / 2)).size).toBe(watches.length);
});

test("a watch that has fallen out of the feed is told so", async () => {
  const { store, watch, put } = await start();
  await put({ name: "early" });
  await store.write(({ db }) =>
    db
      .updateTable("revisions")
      .set({ latest: FEED_LENGTH + 499 })
      .execute(),
  );
  await put({ name: "late" });
  await expect(watch(499).next()).rejects.toMatchObject({ code: 410 });
  expect((await watch(500).next()).object.metadata.name).toBe("late");
  expect(await store.db.selectFrom("changes").select("revision").execute()).toHaveLength(1);
});

test("the feed is bounded in bytes, and large changes push only a watch that lags out of it", async () => {
  const { store, watch, put } = await start();
  const [lagging, waiting] = [watch(1), watch(1, { resource: "quiet" })];
  await put({ name: "small" });
  await lagging.next();
  const heard = (async () => {
    for (;;) if ((await waiting.next()).type === "ADDED") return true;
  })();
  for (let count = 0; count < 40; count++) await put({ name: "large" }, { text: "x".repeat(MIB / 2) });
  const kept = sum((await store.db.selectFrom("changes").selectAll().execute()).map(bytesOf));
  expect(kept).toBeGreaterThan(FEED_BYTES - 2 * MIB);
  expect(kept).toBeLessThan(FEED_BYTES + 5 * MIB);

  await expect(lagging.next()).rejects.toMatchObject({ code: 410 });
  await put({ name: "late" }, {}, quiet);
  expect(await heard).toBe(true);
});

test("a quiet watch gets a bookmark while others write", async () => {
  const { watch, put, churn } = await start();
  const watching = watch(1, { resource: "quiet" });
  await Promise.all([watching.next(), put({ name: "first" }, {}, quiet)]);
  const next = watching.next();
  await churn(FEED_LENGTH / 10 + 1);
  const { type, object } = await next;
  expect(type).toBe("BOOKMARK");
  expect(Number(object.metadata.resourceVersion)).toBeGreaterThan(FEED_LENGTH / 10);
});

test("a change is read once for all its watches, and is not put to those of other projects", async () => {
  const { store, watch, put } = await start();
  const matches = vi.fn(() => true);
  const own = Array.from({ length: 50 }, () => watch(1, { namespace: "own" }));
  const others = Array.from({ length: 50 }, () => watch(1, { namespace: "other", matches }));
  await put({ namespace: "own", name: "first" });
  await put({ namespace: "other", name: "first" });
  await Promise.all([...own, ...others].map((one) => one.next()));
  for (const other of others) void other.next();
  matches.mockClear();

  const reads = vi.spyOn(store, "read");
  for (let round = 0; round < 5; round++) {
    const events = Promise.all(own.map((one) => one.next()));
    await put({ namespace: "own", name: `next-${round}` });
    expect(new Set((await events).map(({ object }) => object)).size).toBe(1);
  }
  expect(reads.mock.calls.length).toBeLessThan(15);
  expect(matches).not.toHaveBeenCalled();
});

test("watches that start anywhere, and stop and go, each see every later change in order", async () => {
  const { watch, put } = await start();
  const written = [];
  const follow = async (from) => {
    const [watching, seen] = [watch(from, { namespace: "a" }), []];
    for (let name = ""; name !== "last"; ) {
      const { metadata } = (await watching.next()).object;
      name = metadata.name;
      if (name && seen.push(Number(metadata.resourceVersion)) % 7 === 0) await put({ name: "pause" }, {}, quiet);
    }
    return { from, seen };
  };
  const following = [];
  for (let count = 0; count < 120; count++) {
    const namespace = count % 3 ? "a" : "b";
    const { metadata } = await put({ namespace, name: `n${count % 5}` }, { text: "x".repeat((count % 4) * 20_000) });
    if (namespace === "a") written.push(Number(metadata.resourceVersion));
    if (count % 20 === 0) following.push(follow(1), follow(Number(metadata.resourceVersion)));
  }
  written.push(Number((await put({ namespace: "a", name: "last" })).metadata.resourceVersion));
  for (const { from, seen } of await Promise.all(following)) expect(seen).toEqual(written.filter((at) => at > from));
});

test("what the store has dropped on purpose is not replayed from memory", async () => {
  const { store, watch, put } = await start();
  const first = watch(1).next();
  await put({ name: "secret" });
  await first;
  await store.write(async ({ db }) => {
    await db.deleteFrom("changes").execute();
    await db.updateTable("revisions").set({ compacted: 2 }).execute();
  });
  await expect(watch(1).next()).rejects.toMatchObject({ code: 410 });
});

test("a namespace's deletion is found behind many other changes, and an edit is none", async () => {
  const { store, put } = await start();
  const check = (name, revision) => requireSameNamespace(store.db, name, revision, "");
  for (const name of ["edited", "replaced", "gone"]) await put({ name, uid: "old" }, {}, namespaces);
  const { latest } = await readRevisions(store.db);
  for (let count = 0; count < 5; count++) await put({ name: "large" }, { text: "x".repeat(200_000) }, namespaces);
  await put({ name: "edited", uid: "old" }, { spec: {} }, namespaces);
  await store.write((tx) => namespaces.removeAll(tx, ["replaced", "gone"]));
  const { metadata } = await put({ name: "replaced", uid: "new" }, {}, namespaces);

  await check("edited", latest);
  await check("replaced", Number(metadata.resourceVersion));
  for (const name of ["replaced", "gone"]) await expect(check(name, latest)).rejects.toMatchObject({ code: 410 });
});

test("a controller hears of what was deleted while the store could not be read", async () => {
  const { store, signal, churn } = await start();
  await churn(1);
  const heard = [];
  const informer = new SharedInformers({ warn() {} }, signal).get(tableListWatch(store, busy));
  informer.onChange((_, gone) => heard.push(gone));
  await informer.synced;
  const reads = vi.spyOn(store, "read").mockRejectedValue(new Error("the database is away"));
  await store.write((tx) => busy.remove(tx, { name: "busy" }));
  await expect.poll(() => reads.mock.calls.length).toBeGreaterThan(0);
  reads.mockRestore();
  await expect.poll(() => heard, { timeout: 20_000 }).toEqual([false, true]);
});
