import { expect, test } from "vitest";
import { Simulation } from "../testing/simulation.ts";
import { targetOf } from "./rollback.ts";

const { config, revisions } = new Simulation().run(8).deploy("v2").run(8).deploy("v3").run(8).situation;

test.each([
  [{ from: {} }, "web-2"],
  [{ from: { name: "web-1" } }, "web-1"],
  [{ from: { name: "web-2" }, revision: 1 }, "web-1"],
])("a rollback with %j goes to %s", (asked, name) => {
  expect(targetOf(config, revisions, asked).name).toBe(name);
});

test.each([
  [{ revision: 3 }, "already the latest"],
  [{ revision: 7 }, 'no replication controller "web-7"'],
  [{ from: { name: "web-7" } }, 'no replication controller "web-7"'],
])("a rollback with %j is refused, and goes to no other revision", (asked, message) => {
  expect(() => targetOf(config, revisions, asked)).toThrow(message);
});
