// What the server hands the program in a build's pod, and what comes back.

import { gunzipSync, gzipSync } from "node:zlib";
import { stringifyJson } from "#core/support/json";
import type { BuildOrder, BuildSite, Commit, FailureReason, Stage } from "../pod/order.ts";

export const JOB_VARIABLE = "BERTH_BUILD";

/** The project's Secret with the SSH keys that its builds have seen: for each host, lines of a known_hosts file. */
export const KNOWN_HOSTS_SECRET = "berth-known-hosts";

/** The volumes. */
export const PodPath = {
  work: "/var/lib/berth",
  token: "/run/berth/account",
  secrets: "/run/berth/secrets",
  configMaps: "/run/berth/configmaps",
  // Not under /dev, which a RUN step can see.
  report: "/run/berth/report",
} as const;

export interface Job {
  order: BuildOrder;
  site: BuildSite;
  /** The repository for cached layers. */
  cache?: string;
}

/** It is rewritten as each step begins, so it names the step also when the pod is killed. */
export interface Report {
  stages: Stage[];
  commit?: Commit;
  digest?: string;
  /** The step that has not ended well. With no `error`, it was still running. */
  step?: { name: string; reason: FailureReason; error?: string };
}

/** Starts the line with which the log announces a step. A pod that is lost leaves no report, but it leaves its log. */
export const STEP_HEADING = "==> Step: ";

export type VariableList = "env" | "buildArgs";

/** The container's variable in which the kubelet puts a `valueFrom`. */
export function resolvedVariable(list: VariableList, index: number): string {
  return `${JOB_VARIABLE}_${list.toUpperCase()}_${index}`;
}

/** Packed, it is safe from the kubelet's `$(NAME)` expansion, and a finished pod holds none of its images. */
export function packJob(job: Job): string {
  return gzipSync(stringifyJson(job)).toString("base64");
}

export function unpackJob(text: string): Job {
  return JSON.parse(gunzipSync(Buffer.from(text, "base64")).toString());
}
