import type { Event, Node, Pod } from "kubernetes-types/core/v1.js";
import { Events, Namespaces, Nodes, Pods } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import type { Informer } from "#core/kube/informer";
import { MultiIndex } from "#core/kube/multi-index";
import { compareText } from "#core/support/collections";
import { type Watch, watch } from "#runtime/controller/controller";
import type { DeploymentConfig } from "../config/schema.ts";
import { isOverdue } from "./faults.ts";
import { CONFIG_NAME } from "./names.ts";
import { isBeingCreated, isShuttingDown } from "./pods.ts";
import { Reachability } from "./reachability.ts";
import { isOver, type Revision } from "./revision.ts";
import type { RolloutSituation } from "./situation.ts";

/** Stuck pods of one revision mostly share a cause, so a few speak for all. */
const PODS_TO_ASK_ABOUT = 3;

/** Gathers what a step needs to know besides the config and its revisions. */
export class SituationReader {
  readonly #cluster: Cluster;
  readonly #now: () => number;
  readonly #nodes: Informer<Node>;
  readonly #pods = new MultiIndex<Pod>();
  readonly #contact: Reachability;
  readonly watches: Watch[];

  constructor(cluster: Cluster, now: () => number) {
    this.#cluster = cluster;
    this.#now = now;
    this.#nodes = cluster.informer(Nodes);
    // Any object will do: to find it or not, the API server must ask its own store.
    this.#contact = new Reachability(() => cluster.kube.find(Namespaces, { name: "default" }), now);
    const pods = watch(cluster.informer(Pods, { trim: trimPod }), (pod, gone) => {
      const { namespace, annotations } = pod.metadata ?? {};
      const config = { namespace, name: annotations?.[CONFIG_NAME] ?? "" };
      this.#pods.file(keyOf(pod), pod, gone ? [] : [config]);
      return config;
    });
    this.watches = [pods, () => this.#nodes.synced];
  }

  async situationOf(config: DeploymentConfig, revisions: Revision[]): Promise<RolloutSituation> {
    const pods = this.#pods.under(keyOf(config)).sort((a, b) => compareText(keyOf(a).name, keyOf(b).name));
    const isRollingOut = !revisions.every(isOver);
    const podEvents = isRollingOut ? await this.#eventsOf(pods) : new Map();
    const inContactSince = isRollingOut ? this.#contact.since() : this.#now();
    return { config, revisions, pods, nodes: this.#nodes.list(), podEvents, inContactSince, now: this.#now() };
  }

  async #eventsOf(pods: Pod[]): Promise<Map<string, Event>> {
    // A little early, so that no pod is judged before it has been asked about.
    const soon = { now: this.#now() + 500 };
    const stuck = pods.filter(
      (pod) => isBeingCreated(pod) && !isShuttingDown(pod) && isOverdue(pod.metadata?.creationTimestamp, soon),
    );
    const found = new Map<string, Event>();
    for (const { metadata: { namespace, name = "", uid } = {} } of stuck.slice(0, PODS_TO_ASK_ABOUT)) {
      const { items } = await this.#cluster.kube.list(Events, {
        namespace,
        fieldSelector: `involvedObject.uid=${uid}`,
      });
      const latest = items.sort((a, b) => compareText(a.lastTimestamp ?? "", b.lastTimestamp ?? "")).at(-1);
      if (latest) found.set(name, latest);
    }
    return found;
  }
}

/** Only the pods of a DeploymentConfig are cached. Those are whole, since the diagnosis of a failure reads their specs. */
function trimPod(pod: Pod): Pod | undefined {
  return pod.metadata?.annotations?.[CONFIG_NAME] ? pod : undefined;
}
