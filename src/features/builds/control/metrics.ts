import { Counter, type Registry as Metrics } from "prom-client";
import { FINAL_BUILD_PHASES } from "#core/kinds/workloads";

/** Registers the metric of builds, and gives the function that counts one that has ended. */
export function countBuilds(metrics: Metrics): (phase: string) => void {
  const ended = new Counter({
    name: "berth_builds_total",
    help: "Builds that have ended.",
    labelNames: ["outcome"],
    registers: [metrics],
  });
  const add = (phase: string, amount: number) => ended.inc({ outcome: phase.toLowerCase() }, amount);
  // Prometheus sees no increase in a series that starts at 1.
  for (const phase of FINAL_BUILD_PHASES) add(phase, 0);
  return (phase) => add(phase, 1);
}
