import type { Blobs } from "#core/images/blobs";
import type { Cluster } from "#core/kube/cluster";
import type { Handler } from "#core/support/http";
import type { Roles } from "#runtime/auth/roles";
import type { KeyPair } from "#runtime/config/certificates";
import type { Config } from "#runtime/config/config";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { Context } from "#runtime/controller/context";
import type { Runnable } from "#runtime/controller/leader";
import type { Resource } from "./resource.ts";

/** The server of `berth up`, of `berth install`, of `berth serve --kubeconfig`, or of `berth serve` with no cluster. */
export type Mode = "local" | "installed" | "attached" | "alone";

/** What a feature adds to the server. No request is served and no controller runs until every feature has given it. */
export interface Feature {
  resources?: Resource[];
  controllers?: Runnable[];
  /** What the cluster's API server calls, by path. */
  webhooks?: Map<string, Handler>;
}

/** What every feature is given. One that needs a shared service of the server names it in a type of its own. */
export interface FeatureDependencies<C = Cluster | undefined> {
  mode: Mode;
  context: Context;
  /** There is none exactly if the mode is "alone". */
  cluster: C;
  config: Config;
  data: DataDirectory;
  blobs: Blobs;
  /** Berth's own certificate authority. */
  ca: KeyPair;
  /** The roles, with the rules of all features. */
  allRoles: Roles;
  /** The resources of all features, for use in requests and controllers: before those the list is incomplete. */
  allResources: readonly Resource[];
}
