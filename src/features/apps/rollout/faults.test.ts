import type { ContainerStatus, Event, Node, Pod, ReplicationControllerStatus } from "kubernetes-types/core/v1.js";
import { expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { timestamp } from "#core/support/duration";
import { templateWith } from "../testing/configs.ts";
import { Simulation } from "../testing/simulation.ts";
import { faultOfRevision, faultOfShutdown } from "./faults.ts";
import { REVISION_NAME } from "./names.ts";
import { readRevision } from "./revision.ts";
import { nextStep } from "./step.ts";

const { situation, latest } = new Simulation({ template: templateWith("broken") }).run(1);
const now = situation.now + 60_000;

function node(name: string, ready: boolean, taint?: string): Node {
  return {
    metadata: { name, labels: { name } },
    spec: { taints: taint ? [{ key: taint, effect: "NoSchedule" }] : [] },
    status: { conditions: [{ type: "Ready", status: ready ? "True" : "Unknown" }] },
  };
}

function pod({ metadata, spec, status }: { metadata?: object; spec?: object; status?: object } = {}): Pod {
  const annotations = { [REVISION_NAME]: latest.name };
  return {
    metadata: { name: "pod", creationTimestamp: timestamp(situation.now), annotations, ...metadata },
    spec: { containers: [], nodeName: "up", ...spec },
    status: { phase: "Pending", ...status },
  };
}

const withContainer = (status: Partial<ContainerStatus>) =>
  pod({ status: { containerStatuses: [{ name: "web", ready: false, ...status }] } });
const waiting = (reason: string, message?: string) => withContainer({ state: { waiting: { reason, message } } });
const unschedulable = (spec = {}) =>
  pod({
    spec: { nodeName: undefined, ...spec },
    status: { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] },
  });
const creating = (reason: string, type = "Warning", message?: string) => ({
  pods: [waiting("ContainerCreating")],
  events: [{ reason, type, message }],
});
const unmounted = (cause: string) =>
  creating("FailedMount", "Warning", `MountVolume.SetUp failed for volume "v" : ${cause}`);
const readySince = (time: number, uid = latest.rc.metadata?.uid) =>
  pod({
    metadata: { ownerReferences: [{ uid, controller: true }] },
    status: { conditions: [{ type: "Ready", status: "True", lastTransitionTime: timestamp(time) }] },
  });
const refused = (message: string) => ({
  status: { conditions: [{ type: "ReplicaFailure", status: "True", message }] },
});
const crashing = withContainer({
  state: { waiting: { reason: "CrashLoopBackOff" } },
  lastState: { terminated: { exitCode: 1 } },
});
const unreachable = waiting("ImagePullBackOff", "dial tcp 10.0.0.1:5000: connect: connection refused");

interface Given {
  pods?: Pod[];
  nodes?: Node[];
  /** Oldest first. Null if the pod was not asked about. */
  events?: Partial<Event>[] | null;
  status?: Partial<ReplicationControllerStatus>;
  inContactSince?: number;
}

function verdictOn(
  { pods = [], nodes = [node("up", true), node("down", false)], events = [], status, inContactSince = 0 }: Given,
  judge = faultOfRevision,
) {
  const revision = readRevision({ ...latest.rc, status: { replicas: 1, ...latest.rc.status, ...status } });
  const podEvents = new Map(events ? [["pod", events as Event[]]] : []);
  const { of, reason } = judge(revision, { ...situation, now, pods, nodes, podEvents, inContactSince });
  return `${of} ${reason}`;
}

test.for<[string, Given, string]>([
  ["no node at all", { nodes: [] }, "NoReadyNode"],
  ["no ready node, whatever the pods say", { nodes: [node("up", false)], pods: [crashing] }, "NoReadyNode"],
  [
    "a node still tainted",
    { nodes: [node("up", true, "node.kubernetes.io/not-ready")], pods: [unschedulable()] },
    "NoReadyNode",
  ],
  ["the selected node is down", { pods: [unschedulable({ nodeSelector: { name: "down" } })] }, "NoReadyNode"],
  ["the pod's node is down", { pods: [pod({ spec: { nodeName: "down" } })] }, "NodeNotReady"],
  ["a dead node that is still called ready", { pods: [pod()] }, "NodeNotResponding"],
  ["a silent scheduler", { pods: [pod({ spec: { nodeName: undefined } })] }, "SchedulerNotResponding"],
  ["a silent controller manager", { status: { observedGeneration: 0 } }, "ControllerNotResponding"],
  ["a ready pod that goes uncounted", { pods: [readySince(now - 10_000)] }, "ControllerNotResponding"],
  ["a kubelet's slow cache", unmounted("failed to sync configmap cache: timed out"), "FailedMount"],
  ["a kubelet that is starting", unmounted('object "shop"/"kube-root-ca.crt" not registered'), "FailedMount"],
  ["an API server that is starting", unmounted("no relationship found between node 'up' and this"), "FailedMount"],
  ["a node that is ready again and silent", creating("NodeNotReady"), "NodeNotResponding"],
  [
    "a failed pull that the status is yet to explain",
    creating("Failed", "Warning", "Error: ErrImagePull"),
    "ImagePulling",
  ],
  ["no sandbox", creating("FailedCreatePodSandBox"), "SandboxFailed"],
  ["no network", creating("NetworkNotReady"), "SandboxFailed"],
  ["a slow pull", creating("Pulling", "Normal"), "ImagePulling"],
  ["a registry that is down", { pods: [unreachable] }, "RegistryUnavailable"],
  [
    "a registry in trouble",
    { pods: [waiting("ErrImagePull", "status: 503 Service Unavailable")] },
    "RegistryUnavailable",
  ],
  [
    "a resolver that is down",
    { pods: [waiting("ErrImagePull", "lookup quay.io: server misbehaving")] },
    "RegistryUnavailable",
  ],
  [
    "a download that is cut off",
    { pods: [waiting("ErrImagePull", "short read: expected 9 bytes but got 1: unexpected EOF")] },
    "RegistryUnavailable",
  ],
  ["a throttled pull", { pods: [waiting("ErrImagePull", "pull QPS exceeded")] }, "RegistryUnavailable"],
  ["a webhook that is down", refused('Internal error occurred: failed calling webhook "x"'), "PodRefused"],
])("%s is the infrastructure's fault", ([, given, reason]) => {
  expect(verdictOn(given)).toBe(`infrastructure ${reason}`);
});

test.for<[string, Given, string]>([
  ["a crash loop", { pods: [crashing] }, "Crashed"],
  ["a crash loop beside a pod on a dead node", { pods: [pod(), crashing] }, "Crashed"],
  ["a missing image", { pods: [waiting("ErrImagePull", "registry:5000/a/b:500: not found")] }, "ImageMissing"],
  ["a mistyped registry", { pods: [waiting("ErrImagePull", "lookup qauy.io: no such host")] }, "ImageMissing"],
  ["a missing ConfigMap", { pods: [waiting("CreateContainerConfigError")] }, "CreateContainerConfigError"],
  ["a missing volume", unmounted('secret "absent" not found'), "FailedMount"],
  ["no room on the ready nodes", { pods: [unschedulable()] }, "Unschedulable"],
  ["a selector that matches no node", { pods: [unschedulable({ nodeSelector: { name: "typo" } })] }, "Unschedulable"],
  [
    "a postStart hook that fails",
    creating("FailedPostStartHook", "Warning", "connection refused"),
    "FailedPostStartHook",
  ],
  ["a quota", refused("exceeded quota: pods"), "PodRefused"],
])("%s is the application's fault", ([, given, reason]) => {
  expect(verdictOn(given)).toBe(`application ${reason}`);
});

test("the platform's registry may refuse a node for a minute after a pod's birth, or an outage", () => {
  const refusal = "pulling from host 10.77.0.1:5000 failed with status code [manifests v1]: 401 Unauthorized";
  const pulling = (age: number, registry = INTERNAL_REGISTRY, message = refusal) => ({
    pods: [
      {
        ...withContainer({ image: `${registry}/a/b:v1`, state: { waiting: { reason: "ErrImagePull", message } } }),
        metadata: pod({ metadata: { creationTimestamp: timestamp(now - age) } }).metadata,
      },
    ],
  });
  expect(verdictOn(pulling(50_000))).toBe("infrastructure PullSecretPending");
  expect(verdictOn({ ...pulling(600_000), inContactSince: now - 50_000 })).toBe("infrastructure PullSecretPending");
  expect(verdictOn(pulling(60_000))).toBe("application ImageMissing");
  expect(verdictOn(pulling(0, "registry.example"))).toBe("application ImageMissing");
  expect(verdictOn(pulling(0, INTERNAL_REGISTRY, "a/b:v1: not found"))).toBe("application ImageMissing");
});

test.for<[string, Given]>([
  ["is new", { pods: [pod({ metadata: { creationTimestamp: timestamp(now) } })] }],
  ["was not asked about", { pods: [waiting("ContainerCreating")], events: null }],
  ["its node is at work on", { pods: [pod()], events: [{ reason: "Pulled", lastTimestamp: timestamp(now - 1000) }] }],
  ["has started by its Events, and has no status yet", { pods: [pod()], events: [{ reason: "Started" }] }],
])("the time-out runs for a pod that %s", ([, given]) => {
  expect(verdictOn(given)).toBe("nobody Starting");
});

const running = withContainer({ state: { running: {} } });
const probeFailed = { type: "Warning", reason: "Unhealthy", message: "Readiness probe failed: connection refused" };

test.for<[string, Given]>([
  ["its status says so", { pods: [running] }],
  ["its node is slow to start another", { pods: [pod(), running] }],
  ["its status is behind its Events", { pods: [waiting("ContainerCreating")], events: [probeFailed] }],
  ["it has no status yet", { pods: [pod()], events: [probeFailed] }],
  ["it is being restarted", { pods: [waiting("ContainerCreating")], events: [probeFailed, { reason: "Pulled" }] }],
])("a pod that runs and is not ready is the application's fault when %s", ([, given]) => {
  expect(verdictOn(given)).toBe("application NotReady");
});

test("a crash is named before a pod that is only not ready", () => {
  expect(verdictOn({ pods: [running, crashing] })).toBe("application Crashed");
});

test("the time-out runs for a pod that has only just become ready, or is no longer the revision's", () => {
  expect(verdictOn({ pods: [readySince(now)] })).toBe("nobody Progressing");
  expect(verdictOn({ pods: [readySince(now - 10_000, "another")] })).toBe("nobody Progressing");
});

test("an old pod that outlives its grace period is its node's fault, or its finalizer's", () => {
  const stopping = (metadata: object) =>
    verdictOn({ pods: [pod({ metadata })] }, (revision, around) => faultOfShutdown([revision], around));
  const overdue = { deletionTimestamp: timestamp(now - 10_000) };
  expect(stopping({ deletionTimestamp: timestamp(now + 10_000) })).toBe("nobody Stopping");
  expect(stopping(overdue)).toBe("infrastructure NodeNotResponding");
  expect(stopping({ ...overdue, finalizers: ["example.com/keep"] })).toBe("application Finalizers");
});

test("a pod that could not pull while the server was away is replaced, but one made since is not", () => {
  const deletions = (inContactSince: number) =>
    nextStep({ ...situation, now, inContactSince, pods: [unreachable], nodes: [node("up", true)] }).actions.filter(
      (action) => action.do === "deletePod",
    );
  expect(deletions(now)).toHaveLength(1);
  expect(deletions(0)).toHaveLength(0);
});
