import { conditionOf, withTransitionTime } from "#core/kinds/conditions";
import { FINAL_BUILD_PHASES } from "#core/kinds/workloads";
import { timestamp } from "#core/support/duration";
import type { Build, BuildPhase, BuildStatus } from "./schema.ts";

/** A build's phase, with the reason and the message that go with it. */
export interface BuildPhaseStatus {
  phase: BuildPhase;
  reason?: string;
  message?: string;
}

const NANOSECONDS_PER_MS = 1e6;

export function phaseOf({ status }: Build): BuildPhase {
  return status?.phase || "New";
}

export function isOver(build: Build): boolean {
  return FINAL_BUILD_PHASES.includes(phaseOf(build));
}

/** The status in a new phase, with its times, and a condition for each phase seen of which only the last is true. */
export function withPhase(status: BuildStatus, { phase, reason, message }: BuildPhaseStatus, now: number): BuildStatus {
  if (status.phase === phase && status.reason === reason && status.message === message) return status;
  const time = timestamp(now);
  const earlier = (status.conditions ?? [])
    .filter(({ type }) => type !== phase)
    .map((one) =>
      one.status === "True"
        ? withTransitionTime({ type: one.type, status: "False", lastUpdateTime: time }, one, time)
        : one,
    );
  const current = { type: phase, status: "True", reason, message, lastUpdateTime: time };
  const conditions = [...earlier, withTransitionTime(current, conditionOf({ status }, phase), time)];
  const next = { ...status, phase, reason, message, conditions };
  if (!FINAL_BUILD_PHASES.includes(phase)) return next;
  const { startTimestamp = time } = status;
  const duration = Math.max(Date.parse(time) - Date.parse(startTimestamp), 0) * NANOSECONDS_PER_MS;
  return { ...next, startTimestamp, completionTimestamp: time, duration };
}
