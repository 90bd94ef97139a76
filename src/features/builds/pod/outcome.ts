import type { Pod } from "kubernetes-types/core/v1.js";
import { isDigest } from "#core/images/digest";
import { unlessThrows } from "#core/support/errors";
import type { AgentReport, FailureReason } from "../agent/protocol.ts";
import { BUILD_CONTAINER } from "./pod.ts";

export type BuildOutcome = Pick<AgentReport, "commit" | "stages"> &
  (
    | { phase: "Complete" /** Absent if the order had no output. */; digest?: string }
    | { phase: "Failed"; reason: FailureReason; message: string }
  );

/** How a build's pod ended, or nothing if it has not. The container's end counts: the pod's phase follows later. */
export function readOutcome({ status = {} }: Pod): BuildOutcome | undefined {
  const ended = status.containerStatuses?.find(({ name }) => name === BUILD_CONTAINER)?.state?.terminated;
  if (!ended && status.phase !== "Failed") return undefined;
  const report = parseReport(ended?.message);
  const { stages = [], commit, digest, step } = report ?? {};
  if (ended?.exitCode === 0 && report && !step) {
    return { phase: "Complete", stages, commit, digest: digest && isDigest(digest) ? digest : undefined };
  }

  const failed = (reason: FailureReason, what: string): BuildOutcome => {
    const message = `${step?.name ?? "Starting the build"} failed: ${what}`;
    return { phase: "Failed", stages, commit, reason, message };
  };
  if (ended?.reason === "OOMKilled") return failed("OutOfMemoryKilled", "the pod ran out of memory");
  if (status.reason === "Evicted")
    return failed("BuildPodEvicted", `the pod was evicted. ${status.message ?? ""}`.trim());
  const fromKubelet = status.message ?? (report ? undefined : ended?.message);
  const stopped = `the pod was stopped${ended ? `, with exit code ${ended.exitCode}` : ""}`;
  return failed(step?.reason ?? "GenericBuildFailed", step?.error ?? fromKubelet ?? stopped);
}

function parseReport(message = ""): AgentReport | undefined {
  const report = unlessThrows(() => JSON.parse(message));
  return Array.isArray(report?.stages) ? report : undefined;
}
