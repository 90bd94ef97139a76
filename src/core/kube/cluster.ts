import { randomBytes } from "node:crypto";
import { Events } from "#core/kinds/kubernetes";
import { type KubeObject, qualifiedName, type ResourceType } from "#core/kinds/objects";
import { timestamp } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import type { Log } from "#core/support/log";
import type { KubeClient, ListOptions } from "./client.ts";
import { type Informer, type ListWatch, SharedInformers, type Trim } from "./informer.ts";

/** What controllers share of the cluster that the server is attached to. All of it stops with `signal`. */
export class Cluster {
  readonly kube: KubeClient;
  readonly log: Log;
  readonly signal: AbortSignal;
  readonly #informers: SharedInformers;

  constructor(kube: KubeClient, log: Log, signal: AbortSignal) {
    this.kube = kube;
    this.log = log;
    this.signal = signal;
    this.#informers = new SharedInformers(log, signal);
  }

  /** The cache of a resource, shared by all who give the same selection and trim. */
  informer<T extends KubeObject>(
    type: ResourceType<T>,
    { trim, ...selection }: ListOptions & { trim?: Trim<T> } = {},
  ): Informer<T> {
    const source: ListWatch<T> = {
      name: [qualifiedName(type), ...Object.entries(selection).map((entry) => entry.join("="))].join(" "),
      pages: () => this.kube.pages(type, selection),
      watch: (resourceVersion, signal) => this.kube.watch(type, { ...selection, resourceVersion, signal }),
    };
    return this.#informers.get(source, trim);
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
