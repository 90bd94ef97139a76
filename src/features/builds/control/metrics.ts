import { Counter, type Registry as Metrics } from "prom-client";
import { FINAL_PHASES } from "../phases.ts";
import type { BuildPhase } from "../schema.ts";

/** Registers the metric of builds, and gives the function that counts one that has ended. */
export function countBuilds(metrics: Metrics): (phase: BuildPhase) => void {
  const ended = new Counter({
    name: "berth_builds_total",
    help: "Builds that have ended.",
    labelNames: ["outcome"],
    registers: [metrics],
  });
  const add = (phase: BuildPhase, amount: number) => ended.inc({ outcome: phase.toLowerCase() }, amount);
  // Prometheus sees no increase in a series that starts at 1.
  for (const phase of FINAL_PHASES) add(phase, 0);
  return (phase) => add(phase, 1);
}
