import type { Context } from "../api/context.ts";
import type { StoredObjects } from "../api/stored-objects.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { DeploymentConfig } from "./config/schema.ts";

/** What the subresources and the controllers work with. */
export interface Apps {
  readonly context: Context;
  readonly cluster: Cluster;
  readonly configs: StoredObjects<DeploymentConfig>;
}
