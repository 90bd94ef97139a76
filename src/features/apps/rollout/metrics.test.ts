import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { Simulation } from "../testing/simulation.ts";
import { measureRollouts } from "./metrics.ts";
import { ANNOTATIONS } from "./names.ts";

function measured() {
  const metrics = new Registry();
  const simulation = new Simulation({ strategy: { rollingParams: { timeoutSeconds: 10 } } });
  simulation.onAction = measureRollouts(metrics, () => [...simulation.cluster.controllers.values()]);
  return { simulation: simulation.run(8), lines: async () => (await metrics.metrics()).match(/^berth_.*/gm) };
}

test("each rollout is counted once, by its outcome", async () => {
  const { simulation, lines } = measured();
  simulation.deploy("broken").run(20).deploy("v2").run(8).edit({ replicas: 3 }).run(8);
  simulation.deploy("broken").run(3);
  simulation.annotate({ [ANNOTATIONS.cancelled]: "true" }).run(8);
  expect(await lines()).toEqual([
    "berth_rollouts_waiting 0",
    'berth_rollouts_total{outcome="complete"} 2',
    'berth_rollouts_total{outcome="failed"} 1',
    'berth_rollouts_total{outcome="cancelled"} 1',
  ]);
});

test("a rollout is waiting for as long as the infrastructure is at fault", async () => {
  const { simulation, lines } = measured();
  simulation.cluster.nodeIsReady = false;
  simulation.deploy("v2").run(20);
  expect(await lines()).toContain("berth_rollouts_waiting 1");
  simulation.cluster.nodeIsReady = true;
  simulation.run(8);
  expect(await lines()).toContain("berth_rollouts_waiting 0");
});
