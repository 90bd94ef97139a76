import type { Secret } from "kubernetes-types/core/v1.js";
import { type Digest, isDigest } from "#core/images/digest";
import { distinctHolds, type WantedHold } from "#core/images/holds";
import { startsWithHost } from "#core/images/reference";
import type { LocalReference, RegistryNames } from "#core/images/registry-names";
import { controllerOf, type KubeObject, qualifiedName, type ResourceType } from "#core/kinds/objects";
import { pulledImages } from "#core/kinds/pod-spec";
import { containerStatusOf } from "#core/kinds/pod-status";
import { FINAL_BUILD_PHASES, WORKLOAD_TYPES, type Workload } from "#core/kinds/workloads";
import { PULL_SECRET_TYPES } from "#runtime/registry-client/pull-secrets";
import { type Found, isGuess, plainReferences, type Subject } from "./search/search.ts";

// What an object's kind changes about its search: which part of it only reports the past, and why it needs an image.

const BUILDS = "builds.build.openshift.io";
const WORKLOADS = [...WORKLOAD_TYPES.map(qualifiedName), "deploymentconfigs.apps.openshift.io"];

/** What an object holds from the moment that it is written. The sweep adds what is encoded, or in parts. */
export function plainHolds(type: ResourceType, object: KubeObject, names: RegistryNames): WantedHold[] {
  return toPlainHolds(type, object, plainReferences(subjectOf(type, object), names), names);
}

export function subjectOf(type: ResourceType, object: KubeObject): Subject {
  const resource = qualifiedName(type);
  const { namespace } = object.metadata ?? {};
  if (resource === BUILDS) {
    const isOver = FINAL_BUILD_PHASES.includes((object as Workload).status?.phase ?? "");
    return { namespace, document: isOver ? undefined : object, needsOutputs: true };
  }
  if (resource === "secrets") {
    // A login names the registry, and no image.
    const isLogin = PULL_SECRET_TYPES.includes((object as Secret).type ?? "");
    return { namespace, document: isLogin ? { metadata: object.metadata } : object, encodedKey: "data" };
  }
  if (!WORKLOADS.includes(resource)) return { namespace, document: object };
  // A pod was given full names when it was admitted. A build's pod has its job packed in, and the Build holds for it.
  const isPod = type.kind === "Pod";
  const isPlainOnly = isPod && controllerOf(object)?.kind === "Build";
  return { namespace, document: { ...object, status: undefined }, mayNameStreams: !isPod, isPlainOnly };
}

/** The plain references of an object, and for a pod the digests that they gave it. */
export function toPlainHolds(type: ResourceType, object: KubeObject, found: Found[], names: RegistryNames) {
  const running = qualifiedName(type) === "pods" ? runningImages(object, names) : [];
  const all = [...found, ...running.map((reference) => ({ reference, by: "reference" as const }))];
  return distinctHolds(all.map((one) => toHold(type, object, one)));
}

export function toHold(type: ResourceType, object: KubeObject, found: Found): WantedHold {
  return { reference: found.reference, reason: reasonFor(type, object, found), guess: isGuess(found) };
}

function reasonFor(type: ResourceType, { metadata, spec }: Workload, { by }: Found): string {
  if (by === "trigger") return "its image trigger follows the tag";
  if (by === "output") return "the build pushes to the tag";
  if (by === "parts") return "a guess, since it names the repository";
  if (by === "digest") return "a guess, since it has the digest";
  if (by === "encoded reference") {
    return metadata?.labels?.owner === "helm" ? "its Helm release names the image" : "its data names the image";
  }
  if (type.group === "build.openshift.io") {
    return type.kind === "Build" ? "the build reads the image" : "its builds read the image";
  }
  if (!WORKLOADS.includes(qualifiedName(type))) return "it names the image";
  if (type.kind === "Pod") return "it runs the image";
  const isDormant = type.kind === "ControllerRevision" || spec?.replicas === 0;
  return isDormant ? "it needs the image to scale up or roll back" : "it starts pods from the image";
}

/**
 * What each container really got. A node reports an image under the first name by which it pulled it, which may be
 * another project's, so the repository is the one in the spec, unless that is a short name.
 */
function runningImages(pod: Workload, names: RegistryNames): LocalReference[] {
  return pulledImages(pod.spec ?? {}).flatMap(({ container, image }) => {
    const imageId = imageIdOf(pod, container);
    const [asked] = names.findIn(image);
    if (!asked) return startsWithHost(image) ? [] : names.findIn(imageId);
    const digest = digestIn(imageId);
    return digest && !asked.digest ? [{ project: asked.project, stream: asked.stream, digest }] : [];
  });
}

/** The digest that one container of a pod runs. */
export function runningDigest(pod: Workload, container: string | undefined): Digest | undefined {
  return digestIn(imageIdOf(pod, container));
}

function imageIdOf(pod: Workload, container: string | undefined): string {
  return containerStatusOf(pod, container)?.imageID ?? "";
}

/** With no repository, an id is the digest of the config and not of the image. */
function digestIn(imageId: string): Digest | undefined {
  const [, digest = ""] = imageId.split("@");
  return isDigest(digest) ? digest : undefined;
}
