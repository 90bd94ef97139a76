import type { ContainerStatus } from "kubernetes-types/core/v1.js";
import { type Digest, isDigest } from "../../images/digest.ts";
import { findReferences } from "../../images/find-references.ts";
import { distinctHolds, type WantedHold } from "../../images/holds.ts";
import { isPathComponent, tryParseReference } from "../../images/reference.ts";
import type { LocalReference, RegistryNames } from "../../images/registry-names.ts";
import type { ResourceType } from "../../kube/objects.ts";
import { containersOf } from "../../kube/pod-spec.ts";
import { podSpecOf, type Workload } from "../../kube/workload-types.ts";

export function workloadHolds({ kind }: ResourceType, workload: Workload, names: RegistryNames): WantedHold[] {
  const reason = reasonFor(kind, workload);
  const named = findReferences({ ...workload, status: undefined }, names, workload.metadata?.namespace);
  return distinctHolds([
    ...named.map(({ reference, followed }) => ({
      reference,
      reason: followed ? "its image trigger follows the tag" : reason,
    })),
    ...(kind === "Pod" ? [] : bareNames(workload)).map((reference) => ({ reference, reason })),
    ...runningImages(workload, names).map((reference) => ({ reference, reason })),
  ]);
}

/** A name such as `app:v1` may mean a stream of the project when a pod is admitted, and only the pod gets the digest. */
function bareNames(workload: Workload): LocalReference[] {
  const project = workload.metadata?.namespace ?? "";
  return containersOf(podSpecOf(workload) ?? {}).flatMap(({ container }) => {
    const { registry, path = "", tag = "latest", digest } = tryParseReference(container.image ?? "") ?? {};
    if (registry || !isPathComponent(path)) return [];
    return digest ? { project, stream: path, digest } : { project, stream: path, tag };
  });
}

function reasonFor(kind: string, { spec }: Workload): string {
  if (kind === "Pod") return "it runs the image";
  const isDormant = kind === "ControllerRevision" || spec?.replicas === 0;
  return isDormant ? "it needs the image to scale up or roll back" : "it starts pods from the image";
}

/**
 * What each container really got. A node reports an image under the first name by which it pulled it, which may be
 * another project's, so the repository is the one in the spec, unless that is a short name.
 */
function runningImages(workload: Workload, names: RegistryNames): LocalReference[] {
  const { containers = [], initContainers = [], ephemeralContainers = [] } = workload.spec ?? {};
  const statuses = statusesOf(workload);
  return [...containers, ...initContainers, ...ephemeralContainers].flatMap(({ name, image = "" }) => {
    const imageId = statuses.find((status) => status.name === name)?.imageID ?? "";
    const [asked] = names.findIn(image);
    if (!asked) return namesRegistry(image) ? [] : names.findIn(imageId);
    const digest = digestIn(imageId);
    return digest && !asked.digest ? [{ project: asked.project, stream: asked.stream, digest }] : [];
  });
}

/** The digest that one container of a pod runs. */
export function runningDigest(pod: Workload, container: string): Digest | undefined {
  return digestIn(statusesOf(pod).find(({ name }) => name === container)?.imageID ?? "");
}

function statusesOf({ status }: Workload): ContainerStatus[] {
  const { containerStatuses = [], initContainerStatuses = [], ephemeralContainerStatuses = [] } = status ?? {};
  return [...containerStatuses, ...initContainerStatuses, ...ephemeralContainerStatuses];
}

/** With no repository, an id is the digest of the config and not of the image. */
function digestIn(imageId: string): Digest | undefined {
  const [, digest = ""] = imageId.split("@");
  return isDigest(digest) ? digest : undefined;
}

function namesRegistry(image: string): boolean {
  return /^(?:localhost|[^/]*[.:][^/]*)\//.test(image);
}
