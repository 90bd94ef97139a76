import { setMaxListeners } from "node:events";
import { Gauge, Registry as Metrics } from "prom-client";
import type { KubeObject } from "#core/kinds/objects";
import { Cluster } from "#core/kube/cluster";
import { type Informer, SharedInformers, type Trim } from "#core/kube/informer";
import type { WorkQueue } from "#core/kube/work-queue";
import type { Term } from "#core/store/engine";
import type { ObjectTable } from "#core/store/objects";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { backoff, pauseUnlessAborted, untilAborted } from "#core/support/wait";
import { tableListWatch } from "./change-feed.ts";
import type { Context } from "./context.ts";
import { measureQueues } from "./metrics.ts";

const CAMPAIGN_EVERY_MS = SECOND / 2;
const RESIGN_AFTER_MS = 5 * SECOND;

/** A context for one leader term. When that ends, `signal` aborts, the store refuses writes and the metrics go. */
export interface LeaderContext extends Context {
  readonly queues: Set<WorkQueue>;
  /** The cache of a table of the store, shared by all who give the same trim. */
  informer<T extends KubeObject>(table: ObjectTable<T>, trim: Trim<T>): Informer<T>;
}

/**
 * Starts controllers or periodic work that only one replica may run. It must work through its arguments alone, which
 * are fenced by the term. If it throws, its signal aborts and it is started again.
 */
export type Runnable<C = Cluster | undefined> = (context: LeaderContext, cluster: C) => unknown;

/** For a runnable that has nothing to do while the server runs alone. */
export function onCluster(runnable: Runnable<Cluster>): Runnable {
  return (context, cluster) => cluster && runnable(context, cluster);
}

/** Starts the runnables each time that this replica becomes the leader. With SQLite that is at once, and for good. */
export function runOnLeader(context: Context, cluster: Cluster | undefined, runnables: Runnable[]): void {
  const queues = measureQueues(context.metrics);

  function startAll({ store, signal }: Pick<Context, "store" | "signal">, cluster?: Cluster, term?: Term): void {
    const informers = new SharedInformers(context.log, signal);
    const informer: LeaderContext["informer"] = (table, trim) => informers.get(tableListWatch(store, table), trim);
    const leaderContext = { ...context, store, signal, queues, informer };
    for (const runnable of runnables) void keepStarting(runnable, leaderContext, cluster, term);
  }

  if (!context.store.isShared) startAll(context, cluster);
  else
    void campaign(context, (term, signal) => {
      // With informers of its own, so that a new leader starts from lists that are newer than its term.
      const fenced = cluster && new Cluster(cluster.kube.guardedBy(term.confirm), context.log, signal);
      signal.addEventListener("abort", () => void fenced?.kube.close());
      startAll({ store: context.store.during(term), signal }, fenced, term);
    });
}

/** Keeps trying to make this replica the leader. */
async function campaign(context: Context, onWin: (term: Term, ended: AbortSignal) => void): Promise<void> {
  const { store, log, signal, metrics } = context;
  const help = "1 while this replica runs the controllers, else 0.";
  const leads = new Gauge({ name: "berth_leader", help, registers: [metrics] });
  let lastProblem: string | undefined;
  while (!signal.aborted) {
    let term: Term | undefined;
    try {
      term = await store.tryToLead();
      lastProblem = undefined;
    } catch (error) {
      const problem = messageOf(error);
      if (!signal.aborted && problem !== lastProblem) log.warn(`cannot take part in the leader election: ${problem}`);
      lastProblem = problem;
    }
    if (term && !signal.aborted) {
      const ended = anyOf(signal, term.signal);
      leads.set(1);
      log.info({ term: term.number }, "leading");
      onWin(term, ended);
      await untilAborted(ended);
      leads.set(0);
      if (!signal.aborted) log.warn({ term: term.number }, "no longer leading");
    }
    await pauseUnlessAborted(CAMPAIGN_EVERY_MS, signal);
  }
}

/** A leader among replicas that cannot start a runnable makes way, and the next term starts them all afresh. */
async function keepStarting(runnable: Runnable, context: LeaderContext, cluster?: Cluster, term?: Term): Promise<void> {
  for (let failures = 0; !context.signal.aborted; failures++) {
    const attempt = new AbortController();
    const signal = anyOf(context.signal, attempt.signal);
    try {
      await runnable({ ...context, signal, metrics: metricsUntil(context.metrics, signal) }, cluster);
      return;
    } catch (error) {
      if (signal.aborted) return;
      context.log.error({ err: error }, `a controller did not start: ${messageOf(error)}`);
      attempt.abort();
    }
    await pauseUnlessAborted(term ? RESIGN_AFTER_MS : backoff(failures, 100, 30 * SECOND), context.signal);
    await term?.resign();
  }
}

/** Unlike that of `AbortSignal.any`, this signal is kept alive by its sources, and takes any number of listeners. */
function anyOf(...sources: AbortSignal[]): AbortSignal {
  const any = new AbortController();
  setMaxListeners(0, any.signal);
  for (const source of sources) {
    if (source.aborted) any.abort(source.reason);
    source.addEventListener("abort", () => any.abort(source.reason), { signal: any.signal });
  }
  return any.signal;
}

function metricsUntil(all: Metrics, signal: AbortSignal): Metrics {
  const some = new Metrics();
  some.registerMetric = (metric) => {
    if (signal.aborted) return;
    all.registerMetric(metric);
    signal.addEventListener("abort", () => all.removeSingleMetric((metric as unknown as { name: string }).name));
  };
  return some;
}
