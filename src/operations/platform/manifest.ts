import type { KubeObject, ResourceType } from "#core/kinds/objects";

/** An object that Berth applies to a cluster. */
export interface Manifest {
  type: ResourceType;
  object: KubeObject;
  /** For what a cluster's owner may change or replace. */
  onlyIfAbsent?: boolean;
}
