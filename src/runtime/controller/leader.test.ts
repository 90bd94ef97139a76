import { Counter, Registry as Metrics } from "prom-client";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import { KubeClient } from "#core/kube/client";
import { Cluster } from "#core/kube/cluster";
import { Deposed } from "#core/store/engine";
import { writeSetting } from "#core/store/settings";
import { Store } from "#core/store/store";
import { NO_POSTGRES, runSql, TestPostgres } from "#core/store/testing/test-postgres";
import { untilAborted, waitFor } from "#core/support/wait";
import { LongRunningOperations } from "#features/retention/long-running";
import { notFound } from "#runtime/api/errors";
import { createLogger } from "#runtime/config/logger";
import { askLeaderToRefresh, refreshWhenAsked } from "#services/holds/leader-refresh";
import { NAMES } from "#services/holds/testing/bare-context";
import { ListingServer } from "#services/holds/testing/listing-server";
import { runOnLeader } from "./leader.ts";

const postgres = NO_POSTGRES ? undefined : await TestPostgres.start();
afterAll(() => postgres?.destroy());
beforeEach(({ skip }) => skip(NO_POSTGRES));

async function replica(url: string, now = Date.now) {
  const stopping = new AbortController();
  const store = await Store.open(url, now);
  let closing: Promise<void>;
  function stop() {
    stopping.abort();
    closing ??= store.close();
    return closing;
  }
  onTestFinished(stop);
  return { store, stop, signal: stopping.signal, names: NAMES, metrics: new Metrics(), log: createLogger("silent") };
}

async function twoReplicas() {
  const url = await postgres.newDatabase();
  return [await replica(url), await replica(url), url];
}

test("a runnable runs on one replica at a time, and what a past term was given can change nothing", async () => {
  const [one, other, url] = await twoReplicas();
  const api = await ListingServer.start();
  onTestFinished(() => api.close());
  const terms = [];
  for (const context of [one, other]) {
    const cluster = new Cluster(new KubeClient({ server: api.url }), context.log, context.signal);
    const runnable = (context, { kube }) => {
      new Counter({ name: "runnable_total", help: "A runnable's own.", registers: [context.metrics] });
      terms.push({ ...context, kube });
    };
    runOnLeader(context, cluster, [runnable]);
  }
  const leaders = () => [one, other].filter(({ metrics }) => metrics.getSingleMetric("runnable_total"));
  const first = await waitFor("a leader", () => terms[0]);
  expect((await first.kube.list(Pods)).items).toEqual([]);

  // The term is over in the database, as for a leader that has been cut off and does not know it yet.
  await runSql(url, "update replica_clock set term = term + 1");
  await expect(first.store.write(({ db }) => writeSetting(db, "cluster", "x"))).rejects.toThrow(Deposed);
  await expect(first.kube.delete(Pods, { namespace: "a", name: "b" })).rejects.toThrow(Deposed);

  await untilAborted(first.signal);
  await waitFor("the next leader", () => terms[1]);
  expect(leaders()).toHaveLength(1);
  expect(terms.filter(({ signal }) => !signal.aborted)).toHaveLength(1);
});

test("a refresh of the holds begins after it is asked for, and passes to the next leader", async () => {
  const [first, second] = await twoReplicas();
  const refreshes = [];
  const refresh = () => new Promise((resolve, reject) => refreshes.push({ resolve, reject }));
  const nextRefresh = () => waitFor("a refresh", () => refreshes.shift(), { intervalMs: 5 });
  runOnLeader(first, undefined, [(context) => refreshWhenAsked(context, refresh)]);

  const early = askLeaderToRefresh(second);
  const underWay = await nextRefresh();
  const late = askLeaderToRefresh(second);
  underWay.resolve();
  await early;

  await nextRefresh();
  runOnLeader(second, undefined, [(context) => refreshWhenAsked(context, refresh)]);
  await first.stop();
  (await nextRefresh()).reject(new Error("cannot list widgets"));
  await expect(late).rejects.toMatchObject({ reason: "ServiceUnavailable", message: "cannot list widgets" });
});

test("any replica can wait for another's long work, and gives it up when that one is gone", async () => {
  const url = await postgres.newDatabase();
  let aheadMs = 0;
  const [worker, other] = [await replica(url), await replica(url, () => Date.now() + aheadMs)];
  const [there, here, patiently] = [
    new LongRunningOperations(worker, 1),
    new LongRunningOperations(other, 1),
    new LongRunningOperations(other),
  ];
  const [alice, bob] = ["alice", "bob"].map((name) => ({ name, groups: [] }));
  async function begin() {
    const settle = {};
    const work = () => new Promise((resolve, reject) => Object.assign(settle, { resolve, reject }));
    return { ...(await there.answer(alice, undefined, work)), ...settle };
  }

  const [good, bad, lost] = [await begin(), await begin(), await begin()];
  expect(await here.answer(alice, good.pending)).toEqual({ pending: good.pending });
  await expect(here.answer(bob, good.pending)).rejects.toMatchObject({ reason: "Expired" });
  good.resolve({ done: true });
  expect(await patiently.answer(alice, good.pending)).toEqual({ done: true });
  bad.reject(notFound(Pods, "web"));
  await expect(patiently.answer(alice, bad.pending)).rejects.toMatchObject({ reason: "NotFound" });

  await worker.stop();
  aheadMs = 60_000;
  await expect(patiently.answer(alice, lost.pending)).rejects.toMatchObject({ reason: "Expired" });
});
