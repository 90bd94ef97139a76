import type { Pod } from "kubernetes-types/core/v1.js";
import { type CopyRecord, isCopyRepository } from "#core/images/copies";
import { controllerOf, type KubeObject } from "#core/kinds/objects";
import { ORIGINAL_IMAGES } from "#features/admission/names/pod-names";
import { type ImageSlot, imagesNotedIn } from "#features/admission/pod-images";

/** With the value "false", on a workload, its pod template or a BuildConfig: it wants no copies. */
export const KEEP_COPIES = "berth.dev/keep-copies";
/** On a pod: a JSON object with the outside image of each container that was given a copy. */
const COPIED_IMAGES = "berth.dev/copied-images";

/** The kind that makes objects of another, and names each after itself with one more part. */
const PARENT_KINDS: Record<string, string> = {
  ReplicaSet: "Deployment",
  ReplicationController: "DeploymentConfig",
  Job: "CronJob",
};

export function optsOut(object: KubeObject | undefined): boolean {
  return object?.metadata?.annotations?.[KEEP_COPIES] === "false";
}

/** Such as `ReplicaSet/web-5d4f`. The pod of a hook has an owner, and no controller. */
export function ownerOf(object: KubeObject): string | undefined {
  const owner = controllerOf(object) ?? object.metadata?.ownerReferences?.[0];
  return owner && `${owner.kind}/${owner.name}`;
}

/** The workload of a pod, with no call to the cluster. A new revision's first pod may come before its record. */
export function workloadOf(pod: Pod, { users, ran, optedOut }: CopyRecord): string {
  const owner = ownerOf(pod) ?? `Pod/${pod.metadata?.name}`;
  const [kind = "", name = ""] = owner.split("/");
  const user = users.find((one) => one.kind === kind && one.name === name);
  const parent = `${PARENT_KINDS[kind]}/${name.replace(/-[^-]+$/, "")}`;
  return user?.workload ?? (ran[parent] || optedOut.includes(parent) ? parent : owner);
}

/** Gives a container or a volume a copy, in place. If its manifest is applied again, it keeps that. */
export function switchToCopy(pod: Pod, slot: ImageSlot, image: string, copy: string): void {
  const annotations = {
    ...pod.metadata?.annotations,
    [ORIGINAL_IMAGES]: JSON.stringify({ [slot.name]: slot.image, ...imagesNotedIn(pod, ORIGINAL_IMAGES) }),
    [COPIED_IMAGES]: JSON.stringify({ ...imagesNotedIn(pod, COPIED_IMAGES), [slot.name]: image }),
  };
  pod.metadata = { ...pod.metadata, annotations };
  slot.setImage(copy);
}

/** The outside image whose copy a container or a volume was given. */
export function copiedImageOf(pod: Pod, { name, reference }: ImageSlot): string | undefined {
  const image = imagesNotedIn(pod, COPIED_IMAGES)[name];
  return typeof image === "string" && isCopyRepository({ stream: reference?.path.split("/")[1] ?? "" })
    ? image
    : undefined;
}
