import type { Pod } from "kubernetes-types/core/v1.js";
import { conditionOf } from "#core/kinds/conditions";
import { DaemonSets, Deployments, Events, Pods } from "#core/kinds/kubernetes";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { isReady } from "#core/kinds/pod-status";
import type { KubeClient } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import { type WaitOptions, waitFor } from "#core/support/wait";
import { podsOf } from "./names.ts";

const CRASH_LOOP = 3;
const LAST_LINES = 20;

/** Waits until every pod of a Deployment is of its latest version, and ready. */
export function awaitDeployment(kube: KubeClient, key: ObjectKey, wait: WaitOptions): Promise<void> {
  return awaitPods(kube, key, wait, async () => {
    const { metadata, spec, status = {} } = await kube.get(Deployments, key);
    const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
    return status.observedGeneration === metadata?.generation && counts.every((count) => count === spec?.replicas);
  });
}

/** It counts, so that a node that is down does not keep it waiting. */
export function awaitDaemonSet(kube: KubeClient, key: ObjectKey, nodes: number, wait: WaitOptions): Promise<void> {
  return awaitPods(kube, key, wait, async () => {
    const { metadata, status } = await kube.get(DaemonSets, key);
    const counts = [status?.updatedNumberScheduled, status?.numberAvailable];
    return status?.observedGeneration === metadata?.generation && counts.every((count = 0) => count >= nodes);
  });
}

/** A pod that keeps crashing ends the wait at once, with its last words. */
async function awaitPods(kube: KubeClient, key: ObjectKey, wait: WaitOptions, isDone: () => Promise<boolean>) {
  const restartsOf = ({ status }: Pod) => status?.containerStatuses?.[0]?.restartCount ?? 0;
  const list = async () => (await kube.list(Pods, podsOf(key))).items;
  const before = new Map((await list()).map((pod) => [pod.metadata?.uid, restartsOf(pod)]));
  const look = async () => {
    if (await isDone()) return { crash: undefined };
    const pod = (await list()).find((one) => !isReady(one) && !one.metadata?.deletionTimestamp);
    const problem = pod ? await problemOf(kube, pod) : await lastWarning(kube, key.namespace, "kind=ReplicaSet");
    if (pod && restartsOf(pod) - (before.get(pod.metadata?.uid) ?? 0) >= CRASH_LOOP) return { crash: problem };
    throw new Failure(problem ?? "its pods are not all ready");
  };
  const { crash } = await waitFor(`${key.name} in ${key.namespace}`, look, wait);
  if (crash) throw new Failure(`${key.name} in ${key.namespace} keeps failing: ${crash}`);
}

/** What keeps a pod from being ready, in Kubernetes' words or its own. */
export async function problemOf(kube: KubeClient, pod: Pod): Promise<string> {
  const { namespace, name } = keyOf(pod);
  const { state, lastState } = pod.status?.containerStatuses?.[0] ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  const lastWords =
    ended && (ended.message?.trim().split("\n").slice(-LAST_LINES).join("\n") ?? `it exited with ${ended.exitCode}`);
  const unscheduled = conditionOf(pod, "PodScheduled")?.message;
  const problem =
    lastWords ?? state?.waiting?.message ?? unscheduled ?? (await lastWarning(kube, namespace, `name=${name}`));
  return `the pod ${name}: ${problem ?? "it is starting"}`;
}

async function lastWarning(kube: KubeClient, namespace: string | undefined, about: string) {
  const { items } = await kube.list(Events, { namespace, fieldSelector: `involvedObject.${about},type=Warning` });
  return items.at(-1)?.message;
}
