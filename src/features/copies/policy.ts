import type { Pod } from "kubernetes-types/core/v1.js";
import type { CopyRecord } from "#core/images/copies";
import { Pods } from "#core/kinds/kubernetes";
import { qualifiedName } from "#core/kinds/objects";
import { DeploymentConfigs } from "#core/kinds/served";
import { StatusError } from "#core/kinds/status";
import { podTemplateOf, WORKLOAD_TYPES } from "#core/kinds/workloads";
import type { KubeClient } from "#core/kube/client";
import { imagesOf } from "#features/admission/pod-images";
import { fullNameOf } from "#runtime/registry-client/client";
import { KEEP_COPIES } from "./pod-copies.ts";

const TYPES = [...WORKLOAD_TYPES.filter(({ kind }) => kind !== "ControllerRevision"), DeploymentConfigs];

/** Why the cluster would refuse a pod of the image's first user for naming its copy. It asks with dry runs. */
export async function findPolicyRefusal(
  kube: KubeClient,
  record: CopyRecord,
  copy: string,
): Promise<string | undefined> {
  const { namespace } = record.metadata ?? {};
  const [user] = record.users.flatMap(({ resource, name }) =>
    TYPES.filter((type) => qualifiedName(type) === resource).map((type) => ({ type, name })),
  );
  const workload = user && (await kube.find(user.type, { namespace, name: user.name }));
  const { metadata, spec } = (workload && podTemplateOf(workload)) ?? {};
  if (!spec) return undefined;

  async function refusalWith(image: string): Promise<string | undefined> {
    const annotations = { ...metadata?.annotations, [KEEP_COPIES]: "false" };
    const pod: Pod = structuredClone({
      metadata: { namespace, name: "berth-copy-trial", labels: metadata?.labels, annotations },
      spec: spec && { ...spec, ephemeralContainers: undefined },
    });
    // A StatefulSet's pods mount claims that its template does not have.
    for (const container of [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])])
      Object.assign(container, { volumeMounts: undefined, volumeDevices: undefined });
    const slots = imagesOf(pod.spec);
    (slots.find(({ reference }) => reference && fullNameOf(reference) === record.image) ?? slots[0])?.setImage(image);
    return kube.create(Pods, pod, { dryRun: "All" }).then(
      () => undefined,
      (error: unknown) => (error instanceof StatusError && error.code < 429 ? error.message : undefined),
    );
  }

  const refusal = await refusalWith(copy);
  // A quota, say, would refuse the pod whatever its image.
  return refusal && refusal !== (await refusalWith(record.image)) ? refusal : undefined;
}
