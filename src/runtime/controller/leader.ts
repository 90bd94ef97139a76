import { setMaxListeners } from "node:events";
import { Gauge, Registry as Metrics } from "prom-client";
import { Cluster } from "#core/kube/cluster";
import type { Term } from "#core/store/engine";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { pauseUnlessAborted, untilAborted } from "#core/support/wait";
import type { Context } from "./context.ts";

const CAMPAIGN_EVERY_MS = SECOND / 2;

type Duty<C> = (context: Context, cluster: C) => unknown;

/**
 * Starts something that only one replica may do, each time that this one becomes the leader. With SQLite that is at
 * once, and for good. The duty must do all its work through what it is given: that `signal` aborts when the term ends,
 * and that store and cluster refuse to write from then on. Its metrics and informers end with the term too.
 */
export function onLeader(context: Context, duty: Duty<undefined>): void;
export function onLeader<C extends Cluster | undefined>(context: Context, cluster: C, duty: Duty<C>): void;
export function onLeader(context: Context, ...rest: [Duty<never>] | [Cluster | undefined, Duty<never>]): void {
  const [cluster, duty] = (rest.length === 1 ? [undefined, ...rest] : rest) as [Cluster | undefined, Duty<unknown>];
  if (!context.store.isShared) {
    Promise.resolve(duty(context, cluster)).catch((error: unknown) => reportFailure(context, error));
    return;
  }
  const election = elections.get(context.store) ?? new Election(context);
  elections.set(context.store, election);
  election.onWin((office) => office.perform(duty, cluster));
}

const elections = new WeakMap<Context["store"], Election>();

/** Keeps trying to make this replica the leader. */
class Election {
  readonly #context: Context;
  readonly #listeners: ((office: Office) => void)[] = [];
  readonly #leads: Gauge;
  #office: Office | undefined;

  constructor(context: Context) {
    this.#context = context;
    const help = "1 while this replica runs the controllers, else 0.";
    this.#leads = new Gauge({ name: "berth_leader", help, registers: [context.metrics] });
    void this.#campaign();
  }

  onWin(listener: (office: Office) => void): void {
    this.#listeners.push(listener);
    if (this.#office) listener(this.#office);
  }

  async #campaign(): Promise<void> {
    const { store, signal } = this.#context;
    while (!signal.aborted) {
      const term = await store.tryToLead().catch(() => undefined);
      if (term) await this.#serve(term);
      await pauseUnlessAborted(CAMPAIGN_EVERY_MS, signal);
    }
  }

  async #serve(term: Term): Promise<void> {
    const { log, signal } = this.#context;
    const office = new Office(this.#context, term);
    this.#office = office;
    this.#leads.set(1);
    log.info({ term: term.number }, "leading");
    for (const listener of this.#listeners) listener(office);
    await untilAborted(office.context.signal);
    this.#office = undefined;
    this.#leads.set(0);
    if (!signal.aborted) log.warn({ term: term.number }, "no longer leading");
  }
}

/** What the duties of one term share. */
class Office {
  readonly context: Context;
  readonly #term: Term;
  readonly #clusters = new Map<Cluster, Cluster>();

  constructor(context: Context, term: Term) {
    const signal = AbortSignal.any([context.signal, term.signal]);
    setMaxListeners(0, signal);
    const metrics = metricsUntil(context.metrics, signal);
    this.context = { ...context, store: context.store.during(term), signal, metrics };
    this.#term = term;
  }

  /** A leader that cannot start a duty makes way, and the next term starts them all afresh. */
  async perform(duty: Duty<unknown>, cluster: Cluster | undefined): Promise<void> {
    const { context } = this;
    if (context.signal.aborted) return;
    try {
      await duty(context, cluster && this.#viewOf(cluster));
    } catch (error) {
      reportFailure(context, error);
      await pauseUnlessAborted(5 * SECOND, context.signal);
      await this.#term.resign();
    }
  }

  /** With informers of its own, so that a new leader starts from lists that are newer than its term. */
  #viewOf(cluster: Cluster): Cluster {
    const known = this.#clusters.get(cluster);
    if (known) return known;
    const { log, signal } = this.context;
    const view = new Cluster(cluster.kube.guardedBy(this.#term.confirm), log, signal);
    signal.addEventListener("abort", () => void view.kube.close());
    this.#clusters.set(cluster, view);
    return view;
  }
}

function metricsUntil(all: Metrics, signal: AbortSignal): Metrics {
  const some = new Metrics();
  some.registerMetric = (metric) => {
    all.registerMetric(metric);
    signal.addEventListener("abort", () => all.removeSingleMetric((metric as unknown as { name: string }).name));
  };
  return some;
}

function reportFailure({ log, signal }: Context, error: unknown): void {
  if (!signal.aborted) log.error({ err: error }, `a controller did not start: ${messageOf(error)}`);
}
