import type { Registry as Metrics } from "prom-client";
import type { RegistryNames } from "../images/registry-names.ts";
import type { Store } from "../store/store.ts";
import type { Log } from "../support/log.ts";
import type { Authority } from "./authority.ts";
import type { FindNamespace } from "./namespaces.ts";

/** What the server gives every subject, with or without a cluster. */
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
