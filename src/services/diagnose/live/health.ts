import { conditionOf, isConditionTrue } from "#core/kinds/conditions";
import { isReady } from "#core/kinds/pod-status";
import type { DiagnosedObject, Kind } from "./kinds.ts";

function lacksPods(object: DiagnosedObject): boolean {
  const { spec: { replicas: wanted = 1 } = {}, status: { readyReplicas = 0 } = {} } = object;
  return readyReplicas < wanted || isConditionTrue(object, "ReplicaFailure");
}

/** The old pods of a rollout that is stuck or has failed may all be ready. */
function lacksNewPods(object: DiagnosedObject): boolean {
  const { spec: { replicas: wanted = 1 } = {}, status: { updatedReplicas = 0, replicas = 0 } = {} } = object;
  const isOver = conditionOf(object, "Progressing")?.reason === "RolloutCancelled";
  const hasFailed = conditionOf(object, "Progressing")?.status === "False";
  return lacksPods(object) || (!isOver && (hasFailed || updatedReplicas < wanted || replicas > updatedReplicas));
}

const isIn =
  (...phases: string[]) =>
  ({ status }: DiagnosedObject) =>
    phases.includes(status?.phase ?? "");

const UNHEALTHY: Record<Exclude<Kind, "Route">, (object: DiagnosedObject) => boolean> = {
  Pod: (pod) => !isReady(pod) && !isIn("Succeeded")(pod),
  DeploymentConfig: lacksNewPods,
  Deployment: lacksNewPods,
  ReplicationController: lacksPods,
  ReplicaSet: lacksPods,
  StatefulSet: lacksPods,
  DaemonSet: ({ status }) => (status?.numberReady ?? 0) < (status?.desiredNumberScheduled ?? 0),
  Job: (job) =>
    !isConditionTrue(job, "Complete") && !job.spec?.suspend && (job.status?.ready ?? 0) < (job.status?.active ?? 1),
  Build: isIn("New", "Pending", "Failed", "Error"),
  PersistentVolumeClaim: isIn("Pending", "Lost"),
  // Retain asks for a volume to stay released.
  PersistentVolume: (volume) =>
    isIn("Failed")(volume) || (isIn("Released")(volume) && volume.spec?.persistentVolumeReclaimPolicy !== "Retain"),
};

/** Whether an object's own status shows that it is not what it should be. A Route's does not tell. */
export function isUnhealthy(kind: keyof typeof UNHEALTHY, object: DiagnosedObject): boolean {
  return UNHEALTHY[kind](object);
}
