import { expect, test } from "vitest";
import { templateWith } from "../testing/configs.ts";
import { Simulation } from "../testing/simulation.ts";

function refuse(simulation: Simulation, message: string): void {
  const { rc, name } = simulation.latest;
  const conditions = [{ type: "ReplicaFailure", status: "True", message }];
  simulation.cluster.controllers.set(name, { ...rc, status: { replicas: 0, ...rc.status, conditions } });
}

function writesIn(simulation: Simulation, seconds: number): number {
  simulation.done.length = 0;
  for (let second = 0; second < seconds; second++) {
    simulation.cluster.now += 1000;
    simulation.step();
  }
  return simulation.done.filter((action) => action.do === "updateRevision").length;
}

test("a rollout whose pods are refused writes its revision every few seconds, so that its controller tries again", () => {
  const simulation = new Simulation({ template: templateWith("broken") }).run(1);
  expect(writesIn(simulation, 20)).toBe(0);
  refuse(simulation, "exceeded quota");
  expect(writesIn(simulation, 20)).toBe(4);
});
