import type { Pod } from "kubernetes-types/core/v1.js";
import type { ImageReference } from "#core/images/reference";
import { isConditionTrue } from "#core/kinds/conditions";
import { DaemonSets, Jobs, ReplicaSets, ReplicationControllers, StatefulSets } from "#core/kinds/kubernetes";
import { controllerOf, type KubeObject, type ResourceType } from "#core/kinds/objects";
import { containerStatusesOf } from "#core/kinds/pod-status";
import { MINUTE } from "#core/support/duration";
import { mayPass } from "#services/diagnose/may-pass";
import { ANNOTATIONS } from "../rollout/names.ts";
import { isShuttingDown, PULL_FAULTS } from "../rollout/pods.ts";

// What an outage of Berth may have left waiting for a retry that is minutes away.

/** The fields that tell whether a workload has its pods. Each kind has only some of them. */
export interface PodOwner extends KubeObject {
  spec?: { replicas?: number; parallelism?: number; completions?: number; suspend?: boolean };
  status?: {
    conditions?: { type: string; status: string }[];
    observedGeneration?: number;
    replicas?: number;
    desiredNumberScheduled?: number;
    currentNumberScheduled?: number;
    updatedNumberScheduled?: number;
    active?: number;
    succeeded?: number;
  };
}

/** The kinds that make pods themselves. A Deployment makes a ReplicaSet, and a CronJob a Job. */
export const POD_OWNERS = [
  ReplicationControllers,
  ReplicaSets,
  StatefulSets,
  DaemonSets,
  Jobs,
] as ResourceType<PodOwner>[];

/** The tag that is put before a digest, which overrules it, only to spell an image in another way. */
const RETRY_TAG = "retry";

export function lacksPods(type: ResourceType, owner: PodOwner): boolean {
  const { metadata, spec = {}, status = {} } = owner;
  if (metadata?.deletionTimestamp) return false;
  if (type.kind === Jobs.kind) {
    const isOver = spec.suspend || ["Complete", "Failed"].some((end) => isConditionTrue(owner, end));
    const left = (spec.completions ?? Number.POSITIVE_INFINITY) - (status.succeeded ?? 0);
    return !isOver && (status.active ?? 0) < Math.min(spec.parallelism ?? 1, left);
  }
  if (type.kind === DaemonSets.kind) {
    const { desiredNumberScheduled = 0, currentNumberScheduled = 0, updatedNumberScheduled = 0 } = status;
    const isUnseen = (status.observedGeneration ?? 0) < (metadata?.generation ?? 0);
    return isUnseen || Math.min(currentNumberScheduled, updatedNumberScheduled) < desiredNumberScheduled;
  }
  return (status.replicas ?? 0) < (spec.replicas ?? 1);
}

/** The containers that wait because a registry did not answer. A pod that a person or an operator wrote has none. */
export function stalledPulls(pod: Pod, now: number): string[] {
  // The status keeps the old error until the new pull has ended, and a second change could bring the old name back.
  if (now - Date.parse(pod.metadata?.annotations?.[ANNOTATIONS.nudgedAt] ?? "") < MINUTE) return [];
  if (isShuttingDown(pod) || !POD_OWNERS.some(({ kind }) => kind === controllerOf(pod)?.kind)) return [];
  return containerStatusesOf(pod).flatMap(({ name, state }) => {
    const { reason = "", message = "" } = state?.waiting ?? {};
    return PULL_FAULTS.includes(reason) && mayPass(message) ? name : [];
  });
}

/** Another name for the same image. `digest` is what the reference resolves to now. */
export function respelled(reference: ImageReference, digest: ImageReference["digest"]): ImageReference {
  if (!reference.digest) return { ...reference, digest };
  return { ...reference, tag: reference.tag ? undefined : RETRY_TAG };
}
