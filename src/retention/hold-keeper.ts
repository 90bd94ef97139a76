import type { Context } from "../api/context.ts";
import { listHolders, replaceHolds, type WantedHold } from "../images/holds.ts";
import type { Cluster } from "../kube/cluster.ts";
import { formatKey, keyOf, type ObjectKey, parseKey, qualifiedName, type ResourceType } from "../kube/objects.ts";
import { StatusError } from "../kube/status.ts";
import { messageOf } from "../support/errors.ts";
import { holdsOf, type Workload } from "./workloads.ts";

interface Recorded {
  version: number;
  /** The holds as text; undefined when the store's are not known. */
  holds: string | undefined;
}

const NONE = JSON.stringify([]);

/** Keeps the store's holds for one kind of workload in step with the cluster. */
export class HoldKeeper {
  readonly #context: Context;
  readonly #cluster: Cluster;
  readonly #type: ResourceType<Workload>;
  readonly #recorded = new Map<string, Recorded>();

  constructor(context: Context, cluster: Cluster, type: ResourceType<Workload>) {
    this.#context = context;
    this.#cluster = cluster;
    this.#type = type;
  }

  /** Follows the cluster from now on. */
  async start(): Promise<void> {
    const { store, names, log } = this.#context;
    for (const holder of await listHolders(store.db, qualifiedName(this.#type))) {
      this.#recorded.set(formatKey(holder), { version: 0, holds: undefined });
    }
    const trim = (object: Workload) => {
      const metadata = { ...keyOf(object), resourceVersion: object.metadata?.resourceVersion };
      return { metadata, holds: holdsOf(this.#type, object, names) };
    };
    const informer = this.#cluster.informer<Workload & { holds?: WantedHold[] }>(this.#type, { trim });
    const report = (error: unknown) => log.warn(`cannot record holds: ${messageOf(error)}`);
    informer.onChange((object, gone) => {
      this.#record(keyOf(object), versionOf(object), gone ? undefined : object.holds).catch(report);
    });
    // Releases what was held by objects that went while the server was down.
    informer.synced.then(() => this.refresh()).catch(report);
  }

  /** Makes the holds as current as the cluster is now. A watch may be behind without knowing it, so this lists. */
  async refresh(): Promise<void> {
    const { items, metadata } = await this.#cluster.kube.list(this.#type).catch((error: unknown) => {
      throw new StatusError("ServiceUnavailable", `cannot list ${qualifiedName(this.#type)}: ${messageOf(error)}`);
    });
    const absent = new Set(this.#recorded.keys());
    for (const object of items) {
      absent.delete(formatKey(keyOf(object)));
      await this.#record(keyOf(object), versionOf(object), holdsOf(this.#type, object, this.#context.names));
    }
    for (const key of absent) await this.#record(parseKey(key), versionOf({ metadata }), undefined);
  }

  /** The watch and a list can arrive in either order, so news older than what is recorded is dropped. */
  async #record(key: ObjectKey, version: number, wanted: WantedHold[] | undefined): Promise<void> {
    const id = formatKey(key);
    const before = this.#recorded.get(id) ?? { version: 0, holds: NONE };
    if (version < before.version) return;
    const recorded: Recorded = { version, holds: JSON.stringify(wanted ?? []) };
    if (wanted) this.#recorded.set(id, recorded);
    else this.#recorded.delete(id);
    if (recorded.holds === before.holds) return;

    const holder = { resource: qualifiedName(this.#type), kind: this.#type.kind, ...key };
    await this.#context.store
      .write((tx) => replaceHolds(tx, holder, wanted ?? []))
      .catch((error: unknown) => {
        this.#recorded.set(id, { version, holds: undefined });
        throw error;
      });
  }
}

function versionOf({ metadata }: Workload): number {
  return Number(metadata?.resourceVersion ?? 0);
}
