import type { KubeObject, ResourceType } from "#core/kinds/objects";

/** An object that Berth applies to a cluster. */
export interface KubeManifest {
  type: ResourceType;
  object: KubeObject;
  /** Create it but never update it, because the cluster's owner may change or replace it. */
  onlyIfAbsent?: boolean;
}

export function manifest<T extends KubeObject>(type: ResourceType, object: T): KubeManifest {
  return { type, object };
}
