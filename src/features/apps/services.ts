import type { Cluster } from "#core/kube/cluster";
import type { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import type { DeploymentConfig } from "./config/schema.ts";

/** What the subresources and the controllers work with. */
export interface Apps {
  readonly context: Context;
  readonly cluster: Cluster;
  readonly configs: StoredObjects<DeploymentConfig>;
}
