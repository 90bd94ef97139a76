import type { ObjectMeta, OwnerReference } from "kubernetes-types/meta/v1.js";
import { StatusError } from "./status.ts";

/** The annotation in which `kubectl apply` keeps a second copy of the whole object. */
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** The fields that every API object has. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata?: ObjectMeta;
}

/** One page of a list. `metadata.continue` is set if more follow. */
export interface KubeList<T> {
  apiVersion?: string;
  kind?: string;
  metadata: { resourceVersion?: string; continue?: string };
  items: T[];
}

/** One event of a watch. A bookmark's object has only a resourceVersion. */
export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

/** Names an object. A cluster-wide one has no namespace. */
export interface ObjectKey {
  namespace?: string;
  name: string;
}

/** Where the API serves a kind of object. */
export interface ResourceType<T extends KubeObject = KubeObject> {
  readonly group: string;
  readonly version: string;
  readonly plural: string;
  readonly kind: string;
  readonly namespaced: boolean;
  /** Never set; it carries the object's type. */
  readonly sample?: T;
}

export function resourceType<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  scope: "namespaced" | "cluster",
): ResourceType<T> {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  return { group, version, kind, plural, namespaced: scope === "namespaced" };
}

/** A namespaced kind with a regular plural. */
export function namespacedKind<T extends KubeObject>(apiVersion: string, kind: string): ResourceType<T> {
  return resourceType(apiVersion, kind, `${kind.toLowerCase()}s`, "namespaced");
}

/** A cluster-scoped kind with a regular plural. */
export function clusterKind<T extends KubeObject>(apiVersion: string, kind: string): ResourceType<T> {
  return resourceType(apiVersion, kind, `${kind.toLowerCase()}s`, "cluster");
}

/** A kind that a subresource of `parent` takes or gives. */
export function subresourceType<T extends KubeObject>(parent: ResourceType, kind: string): ResourceType<T> {
  return resourceType(apiVersionOf(parent), kind, parent.plural, parent.namespaced ? "namespaced" : "cluster");
}

export function apiVersionOf({ group, version }: Pick<ResourceType, "group" | "version">): string {
  return group ? `${group}/${version}` : version;
}

/** As Kubernetes names a resource in messages: `imagestreams.image.openshift.io`. */
export function qualifiedName({ group, plural }: Pick<ResourceType, "group" | "plural">): string {
  return group ? `${plural}.${group}` : plural;
}

export function keyOf({ metadata }: KubeObject): ObjectKey {
  return { namespace: metadata?.namespace, name: metadata?.name ?? "" };
}

export function formatKey({ namespace, name }: ObjectKey): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(text: string): ObjectKey {
  const [name = "", namespace] = text.split("/").reverse();
  return { namespace, name };
}

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata?.ownerReferences?.find((owner) => owner.controller);
}

export function controllerReference(type: ResourceType, { metadata }: KubeObject): OwnerReference {
  const { name = "", uid = "" } = metadata ?? {};
  return { apiVersion: apiVersionOf(type), kind: type.kind, name, uid, controller: true };
}

/** With no name, the path of the collection. It throws NotFound for a name that would make it another path. */
export function pathOf(type: ResourceType, key: Partial<ObjectKey> = {}, subresource?: string): string {
  // A URL drops these segments, so to delete the object "." would be to delete them all.
  if (key.name === "" || isDots(key.name) || isDots(key.namespace)) {
    throw new StatusError("NotFound", `${qualifiedName(type)} "${formatKey({ name: "", ...key })}" not found`);
  }
  const root = type.group ? ["apis", type.group, type.version] : ["api", type.version];
  const scope = type.namespaced && key.namespace ? ["namespaces", key.namespace] : [];
  const segments = [...root, ...scope, type.plural, key.name, subresource];
  return segments.map((segment) => (segment ? `/${encodeURIComponent(segment)}` : "")).join("");
}

function isDots(segment: string | undefined): boolean {
  return segment === "." || segment === "..";
}
