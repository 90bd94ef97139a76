import { Counter, Registry as Metrics } from "prom-client";
import { expect, onTestFinished, test, vi } from "vitest";
import { StatusError } from "#core/kinds/status";
import { identityOnly } from "#core/kube/informer";
import { ObjectTable } from "#core/store/objects";
import { openTestStore } from "#core/store/testing/test-store";
import { untilAborted, waitFor } from "#core/support/wait";
import { startController, watch } from "./controller.ts";
import { runOnLeader } from "./leader.ts";

const widgets = new ObjectTable("widgets");
const PATIENCE = { timeout: 20_000 };

function contextOf(store) {
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const log = { debug() {}, info() {}, warn: vi.fn(), error: vi.fn() };
  return { store, log, metrics: new Metrics(), signal: stopping.signal };
}

/** The context of a leader, and a function that stores widgets by name. */
async function leading() {
  const store = await openTestStore();
  const server = contextOf(store);
  const context = await new Promise((resolve) => runOnLeader(server, undefined, [resolve]));
  const put = (...names) =>
    store.write(async (tx) => {
      for (const name of names) await widgets.put(tx, { metadata: { name, uid: crypto.randomUUID() }, spec: {} });
    });
  return { server, context, store, put };
}

test("a controller that has fallen out of the feed hears of what was deleted, or replaced", async () => {
  const { context, store, put } = await leading();
  await put("deleted", "kept", "replaced");
  const informer = context.informer(widgets, identityOnly);
  await informer.synced;
  const heard = [];
  informer.onChange(({ metadata }, gone) => heard.push(`${metadata.name}${gone ? " is gone" : ""}`));
  heard.length = 0;

  await store.write(async (tx) => {
    await widgets.removeAll(tx, ["deleted", "replaced"]);
    await widgets.put(tx, { metadata: { name: "replaced", uid: "another" } });
    // As ten thousand further changes would leave the feed.
    await tx.db.deleteFrom("changes").execute();
    await tx.db
      .updateTable("revisions")
      .set((e) => ({ compacted: e.ref("latest") }))
      .execute();
  });
  await expect.poll(() => heard, PATIENCE).toEqual(["deleted is gone", "replaced is gone", "replaced"]);
});

test("a cache is shared, has every page of a table, and keeps only what its trim gives", async () => {
  const { context, store, put } = await leading();
  await put(...Array.from({ length: 450 }, (_, index) => `w${index}`));
  const all = context.informer(widgets, identityOnly);
  const withSpec = context.informer(widgets, (widget) => widget.spec && widget);
  await Promise.all([all.synced, withSpec.synced]);
  expect(context.informer(widgets, identityOnly)).toBe(all);
  expect(all.list().filter(({ spec }) => !spec)).toHaveLength(450);

  const gone = [];
  withSpec.onChange(({ metadata }, isGone) => isGone && gone.push(metadata.name));
  await store.write((tx) => widgets.put(tx, { metadata: { name: "w7" } }));
  await expect.poll(() => gone, PATIENCE).toEqual(["w7"]);
  expect(withSpec.list()).toHaveLength(449);
});

test("a watch that throws is logged, and costs the next controller nothing", async () => {
  const { context, put } = await leading();
  await put("listed");
  const informer = context.informer(widgets, identityOnly);
  const broken = watch(informer, () => {
    throw new Error("a bug");
  });
  const reconciled = [];
  startController(context, { name: "broken", watches: [broken], reconcile: async () => undefined });
  startController(context, {
    name: "sound",
    watches: [watch(informer)],
    reconcile: async ({ name }) => void reconciled.push(name),
  });
  await informer.synced;
  await put("watched");
  await expect.poll(() => reconciled, PATIENCE).toEqual(["listed", "watched"]);
  expect(context.log.error.mock.calls.map(([{ key }]) => key)).toEqual([
    expect.stringContaining("listed"),
    expect.stringContaining("watched"),
  ]);
});

test("nothing is reconciled before every cache is filled", async () => {
  const { context } = await leading();
  const filled = new AbortController();
  const reconcile = vi.fn();
  const queue = startController(context, { name: "patient", watches: [() => untilAborted(filled.signal)], reconcile });
  queue.add({ name: "a" });
  await waitFor("the key's turn", () => queue.depth === 0, { intervalMs: 1 });
  expect(reconcile).not.toHaveBeenCalled();
  filled.abort();
  await expect.poll(() => reconcile).toHaveBeenCalledOnce();
});

test("a queue reports its depth, its retries, and the errors among those", async () => {
  const { server, context } = await leading();
  const reconcile = vi
    .fn(() => new Promise(() => undefined))
    .mockRejectedValueOnce(new StatusError("Conflict", "another writer came first"))
    .mockRejectedValueOnce(new Error("a fault"));
  const queue = startController(context, { name: "widgets", watches: [], reconcile, concurrency: 1 });
  queue.add({ name: "a" });
  await expect.poll(() => reconcile).toHaveBeenCalledTimes(3);
  for (const name of ["b", "c", "d"]) queue.add({ name });
  for (const _ of ["a scrape", "another"]) {
    expect((await server.metrics.metrics()).match(/^berth_controller.*/gm)).toEqual([
      'berth_controller_queue_depth{controller="widgets"} 3',
      'berth_controller_retries_total{controller="widgets"} 2',
      'berth_controller_errors_total{controller="widgets"} 1',
    ]);
  }
});

test("with no replicas, a runnable that fails to start is cleared away and started again, and no other is", async () => {
  const context = contextOf({ isShared: false });
  const signals = [];
  function flaky({ signal, metrics }) {
    new Counter({ name: "flaky_total", help: "The runnable's own.", registers: [metrics] });
    if (signals.push(signal) === 1) throw new Error("at once");
    return signals.length === 2 && Promise.reject(new Error("later"));
  }
  const sound = vi.fn();
  runOnLeader(context, undefined, [flaky, sound]);
  await expect.poll(() => signals.map(({ aborted }) => aborted), PATIENCE).toEqual([true, true, false]);
  expect(context.log.error).toHaveBeenCalledTimes(2);
  expect(context.metrics.getSingleMetric("flaky_total")).toBeDefined();
  expect(sound).toHaveBeenCalledOnce();
});

test("an election that keeps failing is logged once, and goes on", async () => {
  const refusal = new Error("permission denied for table replica_clock");
  const term = { number: 1, signal: new AbortController().signal };
  const tryToLead = vi
    .fn(async () => term)
    .mockRejectedValueOnce(refusal)
    .mockRejectedValueOnce(refusal);
  const context = contextOf({ isShared: true, tryToLead, during: () => ({}) });
  await new Promise((resolve) => runOnLeader(context, undefined, [resolve]));
  expect(context.log.warn.mock.calls).toEqual([[expect.stringContaining(refusal.message)]]);
});
