import { randomInt, randomUUID } from "node:crypto";
import type { ObjectMeta } from "kubernetes-types/meta/v1.js";
import { type KubeObject, keyOf, type ResourceType } from "#core/kinds/objects";
import { timestamp } from "#core/support/duration";
import { conflict, invalid } from "./errors.ts";
import type { DeleteOptions } from "./resource.ts";

// The rules of Kubernetes for who may set which part of an object's metadata.

const PROPAGATION_FINALIZERS = { Foreground: "foregroundDeletion", Orphan: "orphan", Background: undefined };
const NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789";

function settable({ labels, annotations, ownerReferences, finalizers }: ObjectMeta): ObjectMeta {
  const unlessEmpty = <T extends object>(value?: T) => (value && Object.keys(value).length > 0 ? value : undefined);
  return {
    labels: unlessEmpty(labels),
    annotations: unlessEmpty(annotations),
    ownerReferences: unlessEmpty(ownerReferences),
    finalizers: unlessEmpty(finalizers),
  };
}

export function metadataOnCreate(sent: ObjectMeta = {}, now: number): ObjectMeta {
  const { namespace, generateName } = sent;
  const suffix = Array.from({ length: 5 }, () => NAME_ALPHABET[randomInt(NAME_ALPHABET.length)]).join("");
  const name = sent.name || (generateName ? generateName.slice(0, 58) + suffix : "");
  const assigned = { uid: randomUUID(), generation: 1, creationTimestamp: timestamp(now) };
  return { name, generateName, namespace, ...assigned, ...settable(sent) };
}

export function metadataOnUpdate(type: ResourceType, sent: ObjectMeta = {}, current: ObjectMeta = {}): ObjectMeta {
  const name = current.name ?? "";
  if (!sent.resourceVersion) {
    throw invalid(type, name, [{ field: "metadata.resourceVersion", message: "must be specified for an update" }]);
  }
  checkPreconditions(type, { metadata: current }, sent);
  const finalizers = new Set(current.finalizers);
  if (current.deletionTimestamp && sent.finalizers?.some((added) => !finalizers.has(added))) {
    const message = "no finalizer can be added to an object that is being deleted";
    throw invalid(type, name, [{ field: "metadata.finalizers", message }]);
  }
  // Most clients know nothing of managedFields, so only a list with entries replaces them.
  const managedFields = sent.managedFields?.length ? sent.managedFields : current.managedFields;
  return { ...current, ...settable(sent), managedFields };
}

/** Marks an object as being deleted. It is removed as soon as it has no finalizers. */
export function metadataOnDelete(
  current: ObjectMeta = {},
  { propagationPolicy }: DeleteOptions,
  now: number,
): ObjectMeta {
  const ofPolicies: unknown[] = Object.values(PROPAGATION_FINALIZERS);
  const wanted = propagationPolicy && PROPAGATION_FINALIZERS[propagationPolicy];
  const kept = (current.finalizers ?? []).filter((name) => !propagationPolicy || !ofPolicies.includes(name));
  return {
    ...current,
    finalizers: wanted ? [...kept, wanted] : kept,
    deletionTimestamp: current.deletionTimestamp ?? timestamp(now),
    deletionGracePeriodSeconds: 0,
  };
}

export function checkPreconditions(
  type: ResourceType,
  current: KubeObject,
  wanted: DeleteOptions["preconditions"],
): void {
  const { name } = keyOf(current);
  if (wanted?.uid && wanted.uid !== current.metadata?.uid) {
    throw conflict(type, name, `the UID ${wanted.uid} is not that of the object, which may have been recreated`);
  }
  if (wanted?.resourceVersion && wanted.resourceVersion !== current.metadata?.resourceVersion)
    throw conflict(type, name);
}

/** Whether an object is being deleted and has no finalizers left. */
export function isFinalized({ metadata }: KubeObject): boolean {
  return Boolean(metadata?.deletionTimestamp) && !metadata?.finalizers?.length;
}
