import type { Namespace } from "kubernetes-types/core/v1.js";
import type { Call, Storage } from "#runtime/api/resource";

/** Where the namespaces behind projects live: in the cluster, or in the store. It does not authorize its calls. */
export interface NamespaceStorage extends Required<Pick<Storage<Namespace>, "list" | "watch" | "update" | "delete">> {
  get(call: Call): Promise<Namespace>;
  create(call: Call, namespace: Namespace): Promise<Namespace>;
  /** Names a namespace whenever it may have opened or closed to someone, or none if any may have, as at first. */
  accessChanges(signal: AbortSignal): AsyncIterable<string | undefined>;
}

/** Throws if the caller's deletion of a namespace must not go ahead. */
export type DeletionGuard = (namespace: Namespace, call: Pick<Call, "user" | "warn" | "dryRun">) => Promise<void>;
