import type { PodTemplateSpec } from "kubernetes-types/core/v1.js";
import * as kubernetes from "#core/kinds/kubernetes";
import type { KubeObject, ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";

// The command line reads this file to tell an object's name from a file's, so it loads nothing heavy.

/** The fields of a status condition that a diagnosis reads. */
export interface DiagnosedCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
}

/** The fields that a diagnosis reads. Each kind has only some of them. */
export interface DiagnosedObject extends KubeObject {
  spec?: object & {
    replicas?: number;
    template?: PodTemplateSpec;
    suspend?: boolean;
    persistentVolumeReclaimPolicy?: string;
  };
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    logSnippet?: string;
    conditions?: DiagnosedCondition[];
    replicas?: number;
    readyReplicas?: number;
    updatedReplicas?: number;
    desiredNumberScheduled?: number;
    numberReady?: number;
    active?: number;
    ready?: number;
  };
}

/** Each kind that can be asked about, with its type and its short name. */
const KINDS = {
  Pod: [kubernetes.Pods, "po"],
  DeploymentConfig: [served.DeploymentConfigs, "dc"],
  ReplicationController: [kubernetes.ReplicationControllers, "rc"],
  Deployment: [kubernetes.Deployments, "deploy"],
  ReplicaSet: [kubernetes.ReplicaSets, "rs"],
  StatefulSet: [kubernetes.StatefulSets, "sts"],
  DaemonSet: [kubernetes.DaemonSets, "ds"],
  Job: [kubernetes.Jobs],
  CronJob: [kubernetes.CronJobs, "cj"],
  Build: [served.Builds],
  Route: [served.Routes],
  PersistentVolumeClaim: [kubernetes.PersistentVolumeClaims, "pvc"],
  PersistentVolume: [kubernetes.PersistentVolumes, "pv"],
} as const;

export type Kind = keyof typeof KINDS;

export const ALL_KINDS = Object.keys(KINDS) as Kind[];

export function isKind(kind: string | undefined): kind is Kind {
  return Object.hasOwn(KINDS, kind ?? "");
}

export function typeOf<T extends KubeObject = DiagnosedObject>(kind: Kind): ResourceType<T> {
  return KINDS[kind][0] as ResourceType as ResourceType<T>;
}

/** The kind that a word means to `oc`: `dc`, `Deployment`, `deployments.apps`. */
export function kindNamed(word: string): Kind | undefined {
  return ALL_KINDS.find((kind) => {
    const { group, plural } = typeOf(kind);
    const names = [kind.toLowerCase(), plural, ...KINDS[kind].slice(1)];
    return names.some((name) => [name, `${name}.${group}`].includes(word.toLowerCase()));
  });
}

/** How a command line names an object of this kind. */
export function wordFor(kind: Kind): string {
  return kind.startsWith("Persistent") || kind === "DeploymentConfig" ? (KINDS[kind][1] ?? "") : kind.toLowerCase();
}
