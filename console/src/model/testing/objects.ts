import type { Pod } from "kubernetes-types/core/v1.js";
import { type WorkloadObject, type WorkloadView, workloadsOf } from "../workloads.ts";

export const STREAM = { project: "tools", stream: "app" };
const REPOSITORY = "image-registry.openshift-image-registry.svc:5000/tools/app";

export function digest(character: string): string {
  return `sha256:${character.repeat(64)}`;
}

/** A ready pod of the DeploymentConfig "web". */
export function podOf(version: string, more: Pod = {}): Pod {
  return {
    metadata: {
      name: `web-${version}`,
      labels: { deploymentconfig: "web" },
      annotations: { "openshift.io/deployment-config.name": "web" },
      ownerReferences: [{ apiVersion: "v1", kind: "ReplicationController", name: "web-1", uid: "", controller: true }],
      ...more.metadata,
    },
    spec: more.spec ?? { containers: [{ name: "web", image: `${REPOSITORY}@${digest(version)}` }] },
    status: more.status ?? { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
  };
}

/** A DeploymentConfig "web" that follows a tag, if one is given. */
export function configOf(
  namespace: string,
  tag: string | undefined,
  pods: Pod[],
  more?: Partial<WorkloadObject>,
): WorkloadView {
  const from = { kind: "ImageStreamTag", namespace: STREAM.project, name: `${STREAM.stream}:${tag}` };
  const trigger = {
    type: "ImageChange" as const,
    imageChangeParams: { automatic: true, containerNames: ["web"], from },
  };
  const spec = { replicas: pods.length, triggers: tag ? [trigger] : [], ...more?.spec };
  const config = { kind: "DeploymentConfig" as const, metadata: { namespace, name: "web" }, ...more, spec };
  return workloadsOf([config], pods)[0] as WorkloadView;
}
