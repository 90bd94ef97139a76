import type { Namespace } from "kubernetes-types/core/v1.js";
import type { Registry as Metrics } from "prom-client";
import type { RegistryNames } from "#core/images/registry-names";
import type { Store } from "#core/store/store";
import type { Log } from "#core/support/log";
import type { Authority } from "#runtime/auth/authority";

/** Finds a namespace: the cluster's, or the store's when the server runs alone. */
export type FindNamespace = (name: string) => Promise<Namespace | undefined>;

/** What the server gives every feature, with or without a cluster. */
export interface Context {
  readonly store: Store;
  readonly authority: Authority;
  readonly findNamespace: FindNamespace;
  readonly names: RegistryNames;
  readonly log: Log;
  readonly metrics: Metrics;
  /** Aborts when the server stops. */
  readonly signal: AbortSignal;
}
