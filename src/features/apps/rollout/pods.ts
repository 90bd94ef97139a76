import type { Pod } from "kubernetes-types/core/v1.js";
import { containerStatusesOf, withoutSidecars } from "#core/kinds/pod-status";
import { CUSTOM_CONTAINER, HOOK_CONTAINER, REVISION_NAME, TASK_OF, TASK_TYPE } from "./names.ts";
import type { Revision } from "./revision.ts";
import type { LogSource } from "./situation.ts";

export const PULL_FAULTS = ["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable"];

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}

export function isShuttingDown({ metadata }: Pod): boolean {
  return Boolean(metadata?.deletionTimestamp);
}

/** A task is a pod that runs once for a rollout: a hook's, or a Custom strategy's. */
export function isTask({ metadata }: Pod): boolean {
  return metadata?.labels?.[TASK_OF] !== undefined;
}

/** Undefined for the pod of a Custom strategy. */
export function hookNameOf({ metadata }: Pod): string | undefined {
  return /^hook-(.+)/.exec(metadata?.labels?.[TASK_TYPE] ?? "")?.[1];
}

export function taskContainerOf(pod: Pod): string {
  return hookNameOf(pod) ? HOOK_CONTAINER : CUSTOM_CONTAINER;
}

/** The tasks among these pods, each judged by its own container alone. */
export function tasksIn(pods: readonly Pod[]): Pod[] {
  return pods.filter(isTask).map((pod) => withoutSidecars(pod, taskContainerOf(pod)));
}

/** The application's pods in these revisions that may still have a process running. */
export function livePodsOf(revisions: readonly Revision[], pods: readonly Pod[]): Pod[] {
  const names = new Set<string | undefined>(revisions.map(({ name }) => name));
  return pods.filter((pod) => !isTask(pod) && !hasEnded(pod) && names.has(pod.metadata?.annotations?.[REVISION_NAME]));
}

/** Whether the kubelet is waiting before it tries a container or an image again. */
export function isBackingOff(pod: Pod): boolean {
  return containerStatusesOf(pod).some(({ state }) => state?.waiting?.reason?.endsWith("BackOff"));
}

/** Whether the status shows no container that runs or has a fault. Only Events say why, and they may be ahead of it. */
export function isBeingCreated(pod: Pod): boolean {
  const states = containerStatusesOf(pod).map(({ state }) => state);
  const reasons = states.flatMap((state) => state?.waiting?.reason ?? []);
  const isCreation = (reason: string) => reason === "ContainerCreating" || reason === "PodInitializing";
  if (states.length === 0) return Boolean(pod.spec?.nodeName) && !hasEnded(pod);
  return reasons.length > 0 && reasons.every(isCreation) && !states.some((state) => state?.running);
}

/** The log most likely to say why a pod is not ready, if any of its containers has run. */
export function failingLogOf(pod: Pod): LogSource | undefined {
  const culprit = containerStatusesOf(pod).find(
    ({ ready, state, lastState }) => !ready && (state?.running || state?.terminated || lastState?.terminated),
  );
  const previous = Boolean(culprit?.state?.running && culprit.lastState?.terminated);
  return culprit && { pod: pod.metadata?.name ?? "", container: culprit.name, previous };
}
