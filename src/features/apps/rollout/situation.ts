import type { Event, Node, Pod, ReplicationController } from "kubernetes-types/core/v1.js";
import type { StreamTag } from "#core/kinds/stream-names";
import type { DeploymentConfig, RolloutDetails } from "../config/schema.ts";
import type { Revision } from "./revision.ts";

// What goes into the step function, and what comes out.

/** All that the next step of one config's rollout depends on. */
export interface RolloutSituation {
  readonly config: DeploymentConfig;
  /** The config's own revisions and those that it could adopt, oldest first. */
  readonly revisions: readonly Revision[];
  /** The pods of those revisions, hook pods included. */
  readonly pods: readonly Pod[];
  readonly nodes: readonly Node[];
  /** The Events, oldest first, of a few of the pods whose status does not say why they are stuck. By pod name. */
  readonly podEvents: ReadonlyMap<string, readonly Event[]>;
  readonly now: number;
  /** Since when this server has been running and the cluster answering. Earlier time counts for no time-out. */
  readonly inContactSince: number;
  /** Why the cluster or the registry has just refused to start the pod or set the tag that this situation calls for. */
  readonly refusal?: string;
}

/** One container's log. */
export interface LogSource {
  pod: string;
  container: string;
  /** Whether to read the container's previous run. */
  previous: boolean;
}

export type RolloutAction =
  | { do: "raiseVersion"; to: number; details?: RolloutDetails }
  | { do: "createRevision"; rc: ReplicationController }
  /** With `quoting`, the end of that log is stored in the same write. */
  | { do: "updateRevision"; rc: ReplicationController; quoting?: LogSource }
  | { do: "deleteRevision"; rc: ReplicationController }
  | { do: "startPod"; pod: Pod }
  | { do: "deletePod"; pod: Pod }
  | { do: "stopSidecars"; pod: Pod }
  | { do: "tagImage"; image: string; to: StreamTag }
  | { do: "announce"; type: "Normal" | "Warning"; reason: string; message: string };

/** Actions are done in order. Stopping after any of them is safe: the next step starts from what then exists. */
export interface RolloutStep {
  actions: RolloutAction[];
  /** When to reconcile again even if nothing changes. */
  againInMs?: number;
}
