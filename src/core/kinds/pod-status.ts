import type { ContainerStatus, Pod } from "kubernetes-types/core/v1.js";
import { isTrueOf, type WithConditions } from "./conditions.ts";

/** Of a pod or a node. */
export function isReady(object: WithConditions): boolean {
  return isTrueOf(object, "Ready");
}

/** A pod stays ready for a while after it was told to end. */
export function isServing(pod: Pod): boolean {
  return isReady(pod) && !pod.metadata?.deletionTimestamp;
}

export function containerStatusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}
