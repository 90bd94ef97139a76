import type { Pod } from "kubernetes-types/core/v1.js";
import { Pods } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { KubeClient } from "./client.ts";

const PAST_DEADLINE_SECONDS = 1;

/** Whether a pod that was made with one container has others, which nothing has told to stop yet. */
export function hasLiveSidecars({ metadata, spec, status }: Pod): boolean {
  const isEnding = metadata?.deletionTimestamp || spec?.activeDeadlineSeconds === PAST_DEADLINE_SECONDS;
  const hasEnded = status?.phase === "Succeeded" || status?.phase === "Failed";
  return !isEnding && !hasEnded && (status?.containerStatuses?.length ?? 0) > 1;
}

/** Ends a pod by a deadline that has passed. Unlike a deletion, that keeps its log and its containers' results. */
export async function stopSidecars(kube: KubeClient, pod: Pod): Promise<void> {
  const patch = { metadata: { uid: pod.metadata?.uid }, spec: { activeDeadlineSeconds: PAST_DEADLINE_SECONDS } };
  await kube.patch(Pods, keyOf(pod), patch).catch(ignore("NotFound"));
}
