import type { ContainerStatus, Pod } from "kubernetes-types/core/v1.js";
import { isConditionTrue, type WithConditions } from "./conditions.ts";

/** Whether a pod or a node is ready. */
export function isReady(object: WithConditions): boolean {
  return isConditionTrue(object, "Ready");
}

/** Whether a pod is ready and not being deleted. A terminating pod stays ready for a while. */
export function isServing(pod: Pod): boolean {
  return isReady(pod) && !pod.metadata?.deletionTimestamp;
}

/** The statuses of a pod's init containers, and then of its regular ones. */
export function containerStatusesOf<S = ContainerStatus>(pod: {
  status?: { initContainerStatuses?: S[]; containerStatuses?: S[] };
}): S[] {
  return [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
}

/** The status of the container with this name, which may be an ephemeral one. */
export function containerStatusOf(pod: Pick<Pod, "status">, name: string | undefined): ContainerStatus | undefined {
  return [...containerStatusesOf(pod), ...(pod.status?.ephemeralContainerStatuses ?? [])].find(
    (one) => one.name === name,
  );
}

/**
 * A pod that runs once, as it would be with no container but this one. An injected sidecar may never end, never start
 * or fail, and so keep the pod's own phase from telling how its work went.
 */
export function withoutSidecars(pod: Pod, container: string): Pod {
  const own = containerStatusOf(pod, container);
  return { ...pod, status: { ...pod.status, phase: phaseOf(pod, own), containerStatuses: own ? [own] : [] } };
}

function phaseOf({ spec, status }: Pod, own: ContainerStatus | undefined): string | undefined {
  const { running, terminated } = own?.state ?? {};
  if (terminated?.exitCode === 0) return "Succeeded";
  // Only with the phase Failed does a kubelet say whether it stopped the container itself.
  if (!own || status?.containerStatuses?.length === 1 || status?.phase === "Failed") return status?.phase;
  if (terminated && spec?.restartPolicy !== "OnFailure") return "Failed";
  return running || terminated || own.lastState?.terminated ? "Running" : status?.phase;
}
