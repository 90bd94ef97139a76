import type { PodSpec, PodStatus, PodTemplateSpec } from "kubernetes-types/core/v1.js";
import { type KubeObject, type ResourceType, resourceType } from "./objects.ts";

/** Image triggers on Kubernetes' own workloads, as `oc set triggers` writes them. */
export const TRIGGERS_ANNOTATION = "image.openshift.io/triggers";
export const TRIGGERABLE_KINDS = ["Deployment", "StatefulSet", "DaemonSet", "CronJob"];

interface TemplateSpec {
  replicas?: number;
  template?: PodTemplateSpec;
  jobTemplate?: { spec?: TemplateSpec };
}

/** What Berth reads of any kind that runs pods. */
export interface Workload extends KubeObject {
  spec?: TemplateSpec & Partial<PodSpec>;
  /** A ControllerRevision's copy of its owner. */
  data?: { spec?: TemplateSpec };
  status?: PodStatus;
}

const workload = (apiVersion: string, kind: string) =>
  resourceType<Workload>(apiVersion, kind, `${kind.toLowerCase()}s`, "namespaced");

/** Every built-in kind that runs pods, or can go back to running them. */
export const WORKLOAD_TYPES: ResourceType<Workload>[] = [
  workload("v1", "Pod"),
  workload("v1", "ReplicationController"),
  workload("apps/v1", "Deployment"),
  workload("apps/v1", "ReplicaSet"),
  workload("apps/v1", "StatefulSet"),
  workload("apps/v1", "DaemonSet"),
  workload("apps/v1", "ControllerRevision"),
  workload("batch/v1", "Job"),
  workload("batch/v1", "CronJob"),
];

/** For a pod, that is the pod itself. */
export function podTemplateOf({ metadata, spec, data }: Workload): PodTemplateSpec | undefined {
  if (spec?.containers) return { metadata, spec: { ...spec, containers: spec.containers } };
  return (data?.spec ?? spec?.jobTemplate?.spec ?? spec)?.template;
}

export function podSpecOf(workload: Workload): PodSpec | undefined {
  return podTemplateOf(workload)?.spec;
}
