import type { PodSpec } from "kubernetes-types/core/v1.js";

// The smallest manifests that the API server accepts. The pods of each have the label `app` with its name.

export function object(apiVersion: string, kind: string, name: string, fields: object = {}) {
  return { apiVersion, kind, metadata: { name }, ...fields };
}

export function podSpec(image: string, more: Partial<PodSpec> = {}): PodSpec {
  return { containers: [{ name: "app", image }], terminationGracePeriodSeconds: 0, ...more };
}

export function template(name: string, spec: PodSpec) {
  return { metadata: { labels: { app: name } }, spec };
}

export function pod(name: string, spec: PodSpec) {
  return { apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app: name } }, spec };
}

export function scaledToZero(kind: string, name: string, spec: PodSpec, more: object = {}) {
  const selector = { matchLabels: { app: name } };
  return object("apps/v1", kind, name, { spec: { replicas: 0, selector, template: template(name, spec), ...more } });
}

export function deployment(name: string, spec: PodSpec, replicas: number) {
  return scaledToZero("Deployment", name, spec, { replicas, strategy: { type: "Recreate" } });
}

/** It is suspended. */
export function cronJob(name: string, spec: PodSpec) {
  const jobTemplate = { spec: { template: template(name, { ...spec, restartPolicy: "Never" }) } };
  return object("batch/v1", "CronJob", name, { spec: { schedule: "@yearly", suspend: true, jobTemplate } });
}
