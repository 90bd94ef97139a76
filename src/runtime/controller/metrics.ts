import { Counter, Gauge, type Registry as Metrics } from "prom-client";
import type { WorkQueue } from "#core/kube/work-queue";

/** Registers the metrics of controllers, and gives the set of the queues that they report on. */
export function measureQueues(metrics: Metrics): Set<WorkQueue> {
  const queues = new Set<WorkQueue>();
  const describe = (name: string, help: string, figure: "depth" | "retries" | "errors") => ({
    name: `berth_controller_${name}`,
    help,
    labelNames: ["controller"],
    registers: [metrics],
    collect(this: Counter | Gauge) {
      this.reset();
      for (const queue of queues) this.inc({ controller: queue.name }, queue[figure]);
    },
  });
  new Gauge(describe("queue_depth", "Keys that wait for their turn to be reconciled.", "depth"));
  new Counter(describe("retries_total", "Reconciles that failed and were queued again.", "retries"));
  new Counter(
    describe("errors_total", "Those failures that were more than a lost race with another writer.", "errors"),
  );
  return queues;
}
