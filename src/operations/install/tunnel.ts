import { Pods } from "#core/kinds/kubernetes";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { isServing } from "#core/kinds/pod-status";
import type { KubeClient } from "#core/kube/client";
import { type ForwardedPort, forwardPort } from "#core/kube/port-forward";
import { Failure } from "#core/support/errors";
import { podSelectorOf } from "./names.ts";

/** Forwards a port to a workload through the API server, the only part of a cluster that the installer can reach. */
export function tunnelTo(kube: KubeClient, workload: ObjectKey, port: number): Promise<ForwardedPort> {
  return forwardPort(kube, port, async () => {
    const pod = (await kube.list(Pods, podSelectorOf(workload))).items.find(isServing);
    if (!pod) throw new Failure(`${workload.name} has no pod that is ready`);
    return keyOf(pod);
  });
}
