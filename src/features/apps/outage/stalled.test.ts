import { expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { formatReference, parseReference } from "#core/images/reference";
import { DaemonSets, Jobs, ReplicaSets, StatefulSets } from "#core/kinds/kubernetes";
import { lacksPods, respelled, stalledPulls } from "./stalled.ts";

const scheduled = (current, updated) => ({
  desiredNumberScheduled: 2,
  currentNumberScheduled: current,
  updatedNumberScheduled: updated,
});

test.for([
  [ReplicaSets, { spec: { replicas: 2 }, status: { replicas: 1 } }, true],
  [ReplicaSets, { spec: { replicas: 0 } }, false],
  [ReplicaSets, { metadata: { deletionTimestamp: "now" }, spec: { replicas: 1 } }, false],
  [StatefulSets, { spec: { replicas: 2 }, status: { replicas: 2 } }, false],
  [DaemonSets, { metadata: { generation: 1 } }, true],
  [DaemonSets, { status: scheduled(1, 1) }, true],
  [DaemonSets, { status: scheduled(2, 1) }, true],
  [DaemonSets, { status: scheduled(2, 2) }, false],
  [Jobs, {}, true],
  [Jobs, { spec: { suspend: true } }, false],
  [Jobs, { status: { conditions: [{ type: "Failed", status: "True" }] } }, false],
  [Jobs, { spec: { parallelism: 3, completions: 5 }, status: { active: 2, succeeded: 1 } }, true],
  [Jobs, { spec: { parallelism: 3, completions: 5 }, status: { active: 2, succeeded: 3 } }, false],
])("case %#: whether a workload lacks pods", ([type, owner, expected]) => {
  expect(lacksPods(type, owner)).toBe(expected);
});

test("a pull is stalled if its registry was away, in a pod that one of Kubernetes' controllers made", () => {
  const waiting = (name, message) => ({ name, state: { waiting: { reason: "ImagePullBackOff", message } } });
  const status = {
    initContainerStatuses: [waiting("away", "dial tcp 10.0.0.1:5000: connect: connection refused")],
    containerStatuses: [waiting("missing", "a/b:v1: not found"), { name: "up", state: { running: {} } }],
  };
  const ownedBy = (kind) => ({ metadata: { ownerReferences: [{ kind, controller: true }] }, status });
  expect([ownedBy("Job"), ownedBy("Database"), { status }].map((pod) => stalledPulls(pod, 0))).toEqual([
    ["away"],
    [],
    [],
  ]);

  const helped = ownedBy("Job");
  helped.metadata.annotations = { "berth.dev/nudged-at": "1970-01-01T00:00:00Z" };
  expect([stalledPulls(helped, 59_000), stalledPulls(helped, 60_000)]).toEqual([[], ["away"]]);
});

test("each new spelling of an image keeps its digest", () => {
  const digest = digestOf("image");
  const next = (image) => formatReference(respelled(parseReference(image), digest));
  expect(["app:v1", `app:v1@${digest}`, `app@${digest}`].map(next)).toEqual([
    `app:v1@${digest}`,
    `app@${digest}`,
    `app:retry@${digest}`,
  ]);
});
