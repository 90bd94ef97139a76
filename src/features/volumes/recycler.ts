import type { PersistentVolume, Pod } from "kubernetes-types/core/v1.js";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { Nodes, PersistentVolumes, Pods } from "#core/kinds/kubernetes";
import { controllerOf, keyOf, type ObjectKey, pathOf } from "#core/kinds/objects";
import { withoutSidecars } from "#core/kinds/pod-status";
import { ignore } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import type { Cluster } from "#core/kube/cluster";
import { SECOND } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { resolveStreamTag } from "#services/streams/resolve";
import { PLACEHOLDER_PREFIX, RECYCLER_NAMESPACE, SCRUB_CONTAINER, scrubPod, scrubPodName } from "./recycler-pod.ts";
import { failureOf, isClean, isOverdue, needsRecycling, selectorsOf, unbound } from "./scrub-plan.ts";

/**
 * Empties released volumes in place of Kubernetes, whose recycler would scrub a hostPath volume on just one of the
 * nodes that have its files, and mixes up its pods when two volumes are released at once.
 */
export function startRecycler(context: LeaderContext, cluster: Cluster): void {
  const { kube } = cluster;
  const volumes = cluster.informer(PersistentVolumes);
  const pods = cluster.informer(Pods, { namespace: RECYCLER_NAMESPACE });
  const remove = (pod: Pod) => kube.delete(Pods, keyOf(pod), { gracePeriodSeconds: 0 });

  async function recycle(volume: PersistentVolume): Promise<void> {
    const scrubs = (await nodesToScrub(kube, volume)).map((node) => {
      const pod = pods.get({ namespace: RECYCLER_NAMESPACE, name: scrubPodName(volume, node) });
      return { node, pod: pod && withoutSidecars(pod, SCRUB_CONTAINER) };
    });
    if (isClean(scrubs)) {
      await kube.replace(PersistentVolumes, unbound(volume));
      return cluster.event(volume, "Normal", "VolumeRecycled", "Volume recycled");
    }
    const failure = failureOf(scrubs, Date.now());
    if (failure) await markFailed(cluster, volume, `Recycle failed: ${failure}`);
    for (const { node, pod } of scrubs) {
      if (!pod)
        await kube.create(Pods, scrubPod(volume, node, await recyclerImage(context))).catch(ignore("AlreadyExists"));
      else if (pod.status?.phase === "Failed" && isOverdue(pod, Date.now())) await remove(pod);
    }
  }

  async function reconcile(key: ObjectKey): Promise<{ againInMs: number } | undefined> {
    const leftovers = pods.list().filter((pod) => volumeOf(pod) === key.name);
    if (leftovers.length === 0 && !needsRecycling(volumes.get(key))) return;
    // From the API server: data must not go on the word of a cache.
    const volume = await kube.find(PersistentVolumes, key);
    if (volume && needsRecycling(volume)) return recycle(volume).then(() => ({ againInMs: 10 * SECOND }));
    // A scrub that is still waiting for its node must not meet the next owner's files.
    for (const pod of leftovers) await remove(pod);
    return undefined;
  }
  const scrubs = watch(pods, (pod) => {
    const name = volumeOf(pod);
    return name ? { name } : undefined;
  });
  startController(context, { name: "recycler", watches: [watch(volumes), scrubs], reconcile });
}

function volumeOf(pod: Pod): string | undefined {
  const [owner, { name }] = [controllerOf(pod), keyOf(pod)];
  if (owner?.kind === PersistentVolumes.kind) return owner.name;
  return name.startsWith(PLACEHOLDER_PREFIX) ? name.slice(PLACEHOLDER_PREFIX.length) : undefined;
}

/** The nodes to scrub on: any one for a network volume, and for a hostPath each that its affinity matches. */
async function nodesToScrub(kube: KubeClient, { spec }: PersistentVolume): Promise<(string | undefined)[]> {
  if (!spec?.hostPath) return [undefined];
  const terms = spec.nodeAffinity?.required?.nodeSelectorTerms ?? [{}];
  const lists = await Promise.all(terms.map((term) => kube.list(Nodes, selectorsOf(term))));
  return [...new Set(lists.flatMap(({ items }) => items.map((node) => keyOf(node).name)))];
}

async function markFailed(cluster: Cluster, volume: PersistentVolume, message: string): Promise<void> {
  if (volume.status?.message === message) return;
  const body = { ...volume, status: { phase: "Failed", message } };
  await cluster.kube.request("PUT", pathOf(PersistentVolumes, keyOf(volume), "status"), { body });
  await cluster.event(volume, "Warning", "VolumeFailedRecycle", message);
}

async function recyclerImage(context: LeaderContext): Promise<string> {
  const image = await resolveStreamTag(context, { project: PLATFORM_PROJECT, stream: "recycler", tag: "latest" });
  if (!image) throw new Failure("the recycler's image has not been pushed yet");
  return image.pullSpec;
}
