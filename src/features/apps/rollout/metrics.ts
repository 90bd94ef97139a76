import type { ReplicationController } from "kubernetes-types/core/v1.js";
import { Counter, Gauge, type Registry as Metrics } from "prom-client";
import { CONFIG_NAME } from "./names.ts";
import { isOver, type Revision, readRevision } from "./revision.ts";
import type { RolloutAction, RolloutSituation } from "./situation.ts";

const OUTCOMES = ["complete", "failed", "cancelled"] as const;

/** Registers the metrics of rollouts, and gives the function that is to be told of each action once it is done. */
export function measureRollouts(
  metrics: Metrics,
  listControllers: () => ReplicationController[],
): (action: RolloutAction, situation: RolloutSituation) => void {
  new Gauge({
    name: "berth_rollouts_waiting",
    help: "Rollouts whose clocks are stopped by a fault of the infrastructure.",
    registers: [metrics],
    collect() {
      const revisions = listControllers().flatMap((rc) => (rc.metadata?.labels?.[CONFIG_NAME] ? readRevision(rc) : []));
      this.set(revisions.filter((revision) => !isOver(revision) && revision.journal.waiting).length);
    },
  });
  const ended = new Counter({
    name: "berth_rollouts_total",
    help: "Attempts at rolling out a DeploymentConfig that have ended.",
    labelNames: ["outcome"],
    registers: [metrics],
  });
  // Prometheus sees no increase in a series that starts at 1.
  for (const outcome of OUTCOMES) ended.inc({ outcome }, 0);

  return (action, { revisions }) => {
    if (action.do !== "updateRevision") return;
    const after = readRevision(action.rc);
    const wasRunning = revisions.some((before) => before.name === after.name && !isOver(before));
    if (wasRunning && isOver(after)) ended.inc({ outcome: outcomeOf(after) });
  };
}

function outcomeOf({ phase, cancelled }: Revision): (typeof OUTCOMES)[number] {
  if (phase === "Complete") return "complete";
  return cancelled ? "cancelled" : "failed";
}
