import { expect, test } from "vitest";
import { scrubPodName } from "./recycler-pod.ts";
import { failureOf, isClean, needsRecycling, SCRUB_TIMEOUT_MS, selectorsOf, unbound } from "./scrub-plan.ts";

const scrub = (nodeName, phase, state = {}) => ({
  node: nodeName,
  pod: {
    metadata: { creationTimestamp: "1970-01-01T00:00:00Z" },
    spec: { nodeName },
    status: { phase, containerStatuses: [{ state }] },
  },
});
const volume = ({ phase = "Released", policy = "Recycle", uid = "claim-1", annotations = {} }) => ({
  metadata: { uid: "volume", annotations },
  spec: { hostPath: { path: "/srv" }, persistentVolumeReclaimPolicy: policy, claimRef: { name: "data", uid } },
  status: { phase },
});

test("only a volume whose claim has gone, and whose policy says so, is scrubbed", () => {
  const cases = [{}, { phase: "Failed" }, { phase: "Bound" }, { policy: "Retain" }, { uid: "" }];
  expect(cases.map(volume).map(needsRecycling)).toEqual([true, true, false, false, false]);
});

test("a volume is clean only when every node has scrubbed it, for this very release", () => {
  expect(isClean([scrub("a", "Succeeded"), { node: "b" }])).toBe(false);
  expect(isClean([])).toBe(false);
  expect(isClean([scrub("a", "Succeeded"), scrub("b", "Succeeded")])).toBe(true);
  expect(scrubPodName(volume({}), "a")).not.toBe(scrubPodName(volume({ uid: "claim-2" }), "a"));
});

test("one failed scrub fails it, in that node's words", () => {
  const scrubs = [scrub("a", "Succeeded"), scrub("b", "Failed", { terminated: { message: "it is busy\n" } })];
  expect(failureOf(scrubs, 0)).toBe("on b, it is busy");
});

test("a scrub may run for long, but not wait for long", () => {
  const waiting = [scrub("b", "Pending", { waiting: { message: "no such image" } })];
  expect(failureOf(waiting, SCRUB_TIMEOUT_MS - 1)).toBeUndefined();
  expect(failureOf(waiting, SCRUB_TIMEOUT_MS)).toBe("on b, the scrub has not started: no such image");
  expect(failureOf([scrub("b", "Running")], SCRUB_TIMEOUT_MS)).toBeUndefined();
});

test("a volume that was reserved for a claim's name stays reserved", () => {
  const automatic = volume({ annotations: { "pv.kubernetes.io/bound-by-controller": "yes" } });
  expect([unbound(automatic), unbound(volume({}))].map(({ spec }) => spec.claimRef)).toEqual([
    undefined,
    { name: "data" },
  ]);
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
