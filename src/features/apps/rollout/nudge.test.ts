import { expect, test } from "vitest";
import { templateWith } from "../testing/configs.ts";
import { Simulation } from "../testing/simulation.ts";
import { nextStep } from "./step.ts";

const OUTAGE = 'failed calling webhook "pod-defaults.berth.dev": connection refused';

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

function justBackAtRest(refusal: string): Simulation {
  const simulation = new Simulation().run(60);
  expect(simulation.latest.phase).toBe("Complete");
  simulation.inContactSince = simulation.cluster.now;
  refuse(simulation, refusal);
  return simulation;
}

test("a rollout whose pods are refused writes its revision every few seconds, so that its controller tries again", () => {
  const simulation = new Simulation({ template: templateWith("broken") }).run(1);
  expect(writesIn(simulation, 20)).toBe(0);
  refuse(simulation, "exceeded quota");
  expect(writesIn(simulation, 20)).toBe(4);
});

test("so does a config at rest whose pods were refused in an outage, for a minute after it", () => {
  const simulation = justBackAtRest(OUTAGE);
  expect(nextStep(simulation.situation).againInMs).toBe(1000);
  expect([writesIn(simulation, 60), writesIn(simulation, 60)]).toEqual([12, 0]);
  expect(nextStep(simulation.situation).againInMs).toBeUndefined();
});

test("at rest, a quota's refusal is left to Kubernetes", () => {
  expect(writesIn(justBackAtRest("exceeded quota"), 60)).toBe(0);
});
