import type { Pod } from "kubernetes-types/core/v1.js";
import { type KubeClient, pathOf } from "../kube/client.ts";
import type { Cluster } from "../kube/cluster.ts";
import { controllerOf, keyOf } from "../kube/objects.ts";
import { ignore } from "../kube/status.ts";
import { Nodes, PersistentVolumes, Pods } from "../kube/types.ts";
import { RECYCLER_GATE, RECYCLER_NAMESPACE, RECYCLER_PREFIX } from "./recycler-pod.ts";
import { judgeScrubs, selectorsOf } from "./scrub-plan.ts";

/**
 * Kubernetes would run a recycler pod on any one node, and hand out a hostPath volume whose files are still on another.
 * So its pod never runs: Berth runs a copy on each node that may have files, and gives it their joint outcome.
 */
export function startRecycler(cluster: Cluster): void {
  const { kube } = cluster;
  const pods = cluster.informer(Pods, { namespace: RECYCLER_NAMESPACE });

  const queue = cluster.queue("recycler", async (key) => {
    const recycler = pods.get(key);
    const gates = recycler?.spec?.schedulingGates ?? [];
    if (recycler?.status?.phase !== "Pending" || !gates.some(({ name }) => name === RECYCLER_GATE)) return;
    if (!recycler.spec?.volumes?.[0]?.hostPath) {
      // A network volume is the same from every node.
      await kube.patch(Pods, key, { spec: { schedulingGates: null } });
      return;
    }

    const uid = recycler.metadata?.uid;
    const scrubs = pods.list().filter((pod) => controllerOf(pod)?.uid === uid);
    const nodes = await nodesOf(kube, key.name.slice(RECYCLER_PREFIX.length));
    const outcome = judgeScrubs(recycler, nodes, scrubs, Date.now());
    if (outcome.phase === "Pending") {
      for (const node of outcome.start)
        await kube.create(Pods, scrubPod(recycler, node)).catch(ignore("AlreadyExists"));
      return { againInMs: outcome.timeLeftMs };
    }
    const body = { metadata: { uid }, status: outcome };
    await kube.request("PATCH", pathOf(Pods, key, "status"), { body, contentType: "application/merge-patch+json" });
  });
  pods.onChange((pod) => queue.add({ ...keyOf(pod), name: controllerOf(pod)?.name ?? keyOf(pod).name }));
}

/** On other nodes the same path may be another volume. */
async function nodesOf(kube: KubeClient, volume: string): Promise<string[]> {
  const { spec } = await kube.get(PersistentVolumes, { name: volume });
  const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms ?? [{}];
  const lists = await Promise.all(terms.map((term) => kube.list(Nodes, selectorsOf(term))));
  return [...new Set(lists.flatMap(({ items }) => items.map((node) => keyOf(node).name)))];
}

function scrubPod({ metadata: { namespace, name = "", uid = "" } = {}, spec }: Pod, nodeName: string): Pod {
  const owner = { apiVersion: "v1", kind: Pods.kind, name, uid, controller: true };
  return {
    metadata: { namespace, name: `scrub-${uid}-${nodeName}`, ownerReferences: [owner] },
    spec: { containers: [], ...spec, nodeName, schedulingGates: undefined, tolerations: [{ operator: "Exists" }] },
  };
}
