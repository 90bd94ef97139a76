import { randomBytes } from "node:crypto";
import { Events } from "#core/kinds/kubernetes";
import { type KubeObject, qualifiedName, type ResourceType } from "#core/kinds/objects";
import { timestamp } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import type { Log } from "#core/support/log";
import type { KubeClient } from "./client.ts";
import { Informer, type InformerOptions } from "./informer.ts";
import { type Reconcile, WorkQueue } from "./work-queue.ts";

/** What controllers share of the cluster that the server is attached to. All of it stops with `signal`. */
export class Cluster {
  readonly kube: KubeClient;
  readonly log: Log;
  readonly signal: AbortSignal;
  readonly #informers = new Map<string, unknown>();

  constructor(kube: KubeClient, log: Log, signal: AbortSignal) {
    this.kube = kube;
    this.log = log;
    this.signal = signal;
  }

  /** The running informer for a resource. Those with no options are shared. */
  informer<T extends KubeObject>(type: ResourceType<T>, options?: InformerOptions<T>): Informer<T> {
    const shared = options ? undefined : this.#informers.get(qualifiedName(type));
    if (shared) return shared as Informer<T>;
    const informer = new Informer(this.kube, type, options);
    if (!options) this.#informers.set(qualifiedName(type), informer);
    void informer.run(this.signal, this.log);
    return informer;
  }

  queue(name: string, reconcile: Reconcile, concurrency?: number): WorkQueue {
    return new WorkQueue(reconcile, { name, concurrency, log: this.log, signal: this.signal });
  }

  /** Records an Event. They are for people, so a failure to record one is only logged. */
  async event(about: KubeObject, type: "Normal" | "Warning", reason: string, message: string): Promise<void> {
    const { namespace, name, uid } = about.metadata ?? {};
    const now = timestamp();
    const event = {
      metadata: { namespace: namespace ?? "default", name: `${name?.slice(0, 200)}.${randomBytes(8).toString("hex")}` },
      involvedObject: { apiVersion: about.apiVersion, kind: about.kind, namespace, name, uid },
      source: { component: "berth" },
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    };
    await this.kube.create(Events, event).catch((error) => this.log.debug(`no event recorded: ${messageOf(error)}`));
  }
}
