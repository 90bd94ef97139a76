import type { Event, Node, Pod, ReplicationController } from "kubernetes-types/core/v1.js";
import type { StreamTag } from "#core/kinds/stream-names";
import type { DeploymentConfig, Details } from "../config/schema.ts";
import type { Revision } from "./revision.ts";

// What goes into the step function, and what comes out.

export interface Situation {
  readonly config: DeploymentConfig;
  /** The config's own and those that it could adopt, oldest first. */
  readonly revisions: readonly Revision[];
  /** Of all those revisions, hook pods included. */
  readonly pods: readonly Pod[];
  readonly nodes: readonly Node[];
  /** The latest Event of pods whose status does not say why they are stuck, by pod name. */
  readonly podEvents: ReadonlyMap<string, Event>;
  readonly now: number;
  /** Since when this server has been running and the cluster answering. Earlier time counts for no time-out. */
  readonly inContactSince: number;
  /** Why the cluster or the registry has just refused to start the pod or set the tag that this situation calls for. */
  readonly refusal?: string;
}

export interface LogSource {
  pod: string;
  container: string;
  /** The run before the current one. */
  previous: boolean;
}

export type Action =
  | { do: "raiseVersion"; to: number; details?: Details }
  | { do: "createRevision"; rc: ReplicationController }
  /** With `quoting`, the end of that log is stored in the same write. */
  | { do: "updateRevision"; rc: ReplicationController; quoting?: LogSource }
  | { do: "deleteRevision"; rc: ReplicationController }
  | { do: "startPod"; pod: Pod }
  | { do: "deletePod"; pod: Pod }
  | { do: "tagImage"; image: string; to: StreamTag }
  | { do: "announce"; type: "Normal" | "Warning"; reason: string; message: string };

/** Actions are done in order. Stopping after any of them is safe: the next step starts from what then exists. */
export interface Step {
  actions: Action[];
  /** When to look again even if nothing changes. */
  againInMs?: number;
}
