import type { Event, Pod } from "kubernetes-types/core/v1.js";
import { Events, Namespaces, Nodes, Pods } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import { MultiIndex } from "#core/kube/multi-index";
import { compareText } from "#core/support/collections";
import { watch } from "#runtime/controller/controller";
import type { DeploymentConfig } from "../config/schema.ts";
import { isOverdue } from "./faults.ts";
import { CONFIG_NAME } from "./names.ts";
import { isBeingCreated, isShuttingDown, livePodsOf, tasksIn } from "./pods.ts";
import { trackReachability } from "./reachability.ts";
import { isOver, type Revision } from "./revision.ts";
import type { RolloutSituation } from "./situation.ts";

/** Stuck pods of one revision mostly share a cause, so a few speak for all. */
const PODS_TO_ASK_ABOUT = 3;

/** Gathers what a step needs to know besides the config and its revisions. */
export function situationReader(cluster: Cluster, now: () => number) {
  const nodes = cluster.informer(Nodes);
  const byConfig = new MultiIndex<Pod>();
  // Any object will do: to find it or not, the API server must ask its own store.
  const reachableSince = trackReachability(() => cluster.kube.find(Namespaces, { name: "default" }), now);
  // Only the pods of a DeploymentConfig are cached. Those are whole, since the diagnosis of a failure reads their specs.
  const trim = (pod: Pod) => (pod.metadata?.annotations?.[CONFIG_NAME] ? pod : undefined);
  const podWatch = watch(cluster.informer(Pods, { trim }), (pod, gone) => {
    const { namespace, annotations } = pod.metadata ?? {};
    const config = { namespace, name: annotations?.[CONFIG_NAME] ?? "" };
    byConfig.file(keyOf(pod), pod, gone ? [] : [config]);
    return config;
  });

  async function situationOf(config: DeploymentConfig, revisions: Revision[]): Promise<RolloutSituation> {
    const pods = byConfig.under(keyOf(config)).sort((a, b) => compareText(keyOf(a).name, keyOf(b).name));
    const isRollingOut = !revisions.every(isOver);
    // Taken with the pods, so that slow answers about Events cannot make a pod look overdue.
    const time = { inContactSince: isRollingOut ? reachableSince() : now(), now: now() };
    const podEvents = isRollingOut ? await eventsOf(pods, revisions.at(-1), time) : new Map();
    return { config, revisions, pods, nodes: nodes.list(), podEvents, ...time };
  }

  async function eventsOf(pods: Pod[], latest: Revision | undefined, time: { now: number }) {
    const stuck = [...tasksIn(pods), ...livePodsOf(latest ? [latest] : [], pods)].filter(
      (pod) => isBeingCreated(pod) && !isShuttingDown(pod) && isOverdue(pod.metadata?.creationTimestamp, time),
    );
    const found = new Map<string, Event[]>();
    for (const { metadata: { namespace, name = "", uid } = {} } of stuck.slice(0, PODS_TO_ASK_ABOUT)) {
      const { items } = await cluster.kube.list(Events, { namespace, fieldSelector: `involvedObject.uid=${uid}` });
      // A busy scheduler records this after the node's first Events.
      const events = items.filter(({ reason }) => reason !== "Scheduled");
      found.set(
        name,
        events.sort((a, b) => compareText(a.lastTimestamp ?? "", b.lastTimestamp ?? "")),
      );
    }
    return found;
  }

  return { watches: [podWatch, () => nodes.synced], situationOf };
}
