import type { Pod } from "kubernetes-types/core/v1.js";
import { conditionOf } from "#core/kinds/conditions";
import { DaemonSets, Deployments, Events, Pods } from "#core/kinds/kubernetes";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { isReady } from "#core/kinds/pod-status";
import type { KubeClient } from "#core/kube/client";
import { sum } from "#core/support/collections";
import { Failure } from "#core/support/errors";
import { type WaitOptions, waitFor } from "#core/support/wait";
import { podSelectorOf } from "./names.ts";

const CRASH_LOOP_RESTARTS = 3;
const LAST_LINES = 20;

/** Waits until every pod of a Deployment is of its latest version, and ready. */
export function awaitDeployment(kube: KubeClient, key: ObjectKey, wait: WaitOptions): Promise<void> {
  return awaitPods(kube, key, wait, async () => {
    const { metadata, spec, status = {} } = await kube.get(Deployments, key);
    const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
    return status.observedGeneration === metadata?.generation && counts.every((count) => count === spec?.replicas);
  });
}

/** Waits for `nodes` ready pods of a DaemonSet, and not for all, so that a node that is down does not block it. */
export function awaitDaemonSet(kube: KubeClient, key: ObjectKey, nodes: number, wait: WaitOptions): Promise<void> {
  return awaitPods(kube, key, wait, async () => {
    const { metadata, status } = await kube.get(DaemonSets, key);
    const counts = [status?.updatedNumberScheduled, status?.numberAvailable];
    return status?.observedGeneration === metadata?.generation && counts.every((count = 0) => count >= nodes);
  });
}

/** Waits for `isDone`. A pod in a crash loop ends the wait at once, with its termination message. */
async function awaitPods(kube: KubeClient, key: ObjectKey, wait: WaitOptions, isDone: () => Promise<boolean>) {
  const restartsOf = ({ status }: Pod) =>
    sum((status?.containerStatuses ?? []).map(({ restartCount }) => restartCount));
  const list = async () => (await kube.list(Pods, podSelectorOf(key))).items;
  const before = new Map((await list()).map((pod) => [pod.metadata?.uid, restartsOf(pod)]));
  const poll = async () => {
    if (await isDone()) return { crash: undefined };
    const pod = (await list()).find((one) => !isReady(one) && !one.metadata?.deletionTimestamp);
    const problem = pod ? await whyPodNotReady(kube, pod) : await lastWarning(kube, key.namespace, "kind=ReplicaSet");
    if (pod && restartsOf(pod) - (before.get(pod.metadata?.uid) ?? 0) >= CRASH_LOOP_RESTARTS) return { crash: problem };
    throw new Failure(problem ?? "its pods are not all ready");
  };
  const { crash } = await waitFor(`${key.name} in ${key.namespace}`, poll, wait);
  if (crash) throw new Failure(`${key.name} in ${key.namespace} keeps failing: ${crash}`);
}

/** Why a pod is not ready, from its termination message, its status or its events. */
export async function whyPodNotReady(kube: KubeClient, pod: Pod): Promise<string> {
  const { namespace, name } = keyOf(pod);
  const { state, lastState } = pod.status?.containerStatuses?.find(({ ready }) => !ready) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  const termination =
    ended && (ended.message?.trim().split("\n").slice(-LAST_LINES).join("\n") ?? `it exited with ${ended.exitCode}`);
  const unscheduled = conditionOf(pod, "PodScheduled")?.message;
  const problem =
    termination ?? state?.waiting?.message ?? unscheduled ?? (await lastWarning(kube, namespace, `name=${name}`));
  return `the pod ${name}: ${problem ?? "it is starting"}`;
}

async function lastWarning(kube: KubeClient, namespace: string | undefined, about: string) {
  const { items } = await kube.list(Events, { namespace, fieldSelector: `involvedObject.${about},type=Warning` });
  return items.at(-1)?.message;
}
