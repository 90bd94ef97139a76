import { expect, test } from "vitest";
import { judgeScrubs, selectorsOf } from "./scrub-plan.ts";

const recycler = { metadata: { creationTimestamp: "1970-01-01T00:00:00Z" }, spec: { activeDeadlineSeconds: 60 } };
const scrub = (nodeName, phase, state = {}) => ({
  spec: { nodeName },
  status: { phase, containerStatuses: [{ state }] },
});
const judge = (scrubs, now = 1000) => judgeScrubs(recycler, ["a", "b"], scrubs, now);

test("a volume is clean only when every node has scrubbed it", () => {
  expect(judge([scrub("a", "Succeeded")])).toEqual({ phase: "Pending", start: ["b"], timeLeftMs: 59_000 });
  expect(judge([scrub("a", "Succeeded"), scrub("b", "Succeeded")])).toEqual({ phase: "Succeeded" });
});

test("one failure fails it, with that node's words", () => {
  const failed = scrub("b", "Failed", { terminated: { message: "it is busy\n" } });
  expect(judge([failed])).toEqual({ phase: "Failed", message: "on b, it is busy" });
});

test.each([
  [scrub("b", "Pending"), "it never started"],
  [scrub("b", "Running"), "it was still at work"],
  [scrub("b", "Pending", { waiting: { message: "no such image" } }), "no such image"],
])("a scrub that does not finish in time fails it", (late, cause) => {
  const message = `the scrub on b did not finish in 60 s: ${cause}`;
  expect(judge([scrub("a", "Succeeded"), late], 60_000)).toEqual({ phase: "Failed", message });
});

test("a volume that no node can reach is not called clean", () => {
  expect(judgeScrubs(recycler, [], [], 0).phase).toBe("Failed");
});

test("a node affinity reads as selectors", () => {
  const matchExpressions = [
    { key: "zone", operator: "In", values: ["a", "b"] },
    { key: "spare", operator: "DoesNotExist" },
  ];
  const matchFields = [{ key: "metadata.name", operator: "NotIn", values: ["node1"] }];
  expect(selectorsOf({ matchExpressions, matchFields })).toEqual({
    labelSelector: "zone in (a,b),!spare",
    fieldSelector: "metadata.name!=node1",
  });
});
