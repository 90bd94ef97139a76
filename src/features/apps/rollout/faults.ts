import type { ContainerStatus, Node, Pod } from "kubernetes-types/core/v1.js";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { conditionOf } from "#core/kinds/conditions";
import { controllerOf } from "#core/kinds/objects";
import { containerStatusesOf, isReady, isServing } from "#core/kinds/pod-status";
import { MINUTE, SECOND } from "#core/support/duration";
import { isRefusal, mayPass } from "#services/diagnose/may-pass";
import { isBeingCreated, isShuttingDown, livePodsOf, PULL_FAULTS } from "./pods.ts";
import type { Revision } from "./revision.ts";
import type { RolloutSituation } from "./situation.ts";

/** What holds a rollout up. A time-out runs unless it is the infrastructure's fault. */
export interface RolloutFault {
  /** "nobody" is for what is merely under way. */
  of: "infrastructure" | "application" | "nobody";
  reason: string;
  message: string;
  pod?: Pod;
}

/** How long the scheduler, a kubelet or a controller may take to act before that is a fault. */
const RESPONSE_TIMEOUT_MS = 3 * SECOND;
/** A kubelet waits one second for a pull secret, then pulls without it. This leaves it two more tries. */
const PULL_SECRET_GRACE_MS = MINUTE;

const NODE_TROUBLE_TAINT = /^node\.kubernetes\.io\/(not-ready|unreachable|network-unavailable|unschedulable)$/;
const SANDBOX_EVENTS = ["FailedCreatePodSandBox", "NetworkNotReady", "SandboxChanged"];
/** Kubernetes passes on the errors of webhooks and volume drivers as text alone. */
const UNREACHABLE =
  /connection (refused|reset)|i\/o timeout|handshake timeout|deadline exceeded|no route to host|network is unreachable|server misbehaving|\bEOF\b|\b(429 Too Many|50[0234] [A-Z])|failed calling webhook|Internal error occurred/;
/** A kubelet's own troubles with a pod's volumes, as it has them while it is busy or after an outage. */
const KUBELET_BEHIND =
  /failed to sync \w+ cache|object "[^"]+"\/"[^"]+" not registered|no relationship found between node/;
/** Events of a failed pull. They come before the pod's status, which alone has the whole cause. */
const PULL_FAILED = /^(Failed to pull image|Error: (ErrImagePull|ImagePullBackOff))/;
/** Warnings that are out of date once a pod is on a ready node. */
const PAST_EVENTS = ["FailedScheduling", "NodeNotReady"];
const RUN_EVENTS = ["Created", "Started", "Killing"];

const fault =
  (of: RolloutFault["of"]) =>
  (reason: string, message: string): RolloutFault => ({ of, reason, message });
const infrastructure = fault("infrastructure");
const application = fault("application");
const underWay = fault("nobody");
const NOT_READY = application("NotReady", "is running but has not become ready");

/** Why a revision lacks available pods. One fault of the application outweighs any number of the other kind. */
export function faultOfRevision(revision: Revision, situation: RolloutSituation): RolloutFault {
  const pods = livePodsOf([revision], situation.pods).filter((pod) => !isShuttingDown(pod) && !isReady(pod));
  const faults = [...controllerFaults(revision, situation), ...pods.map((pod) => faultOfPod(pod, situation))];
  if (faults.length === 0 && isUncounted(revision, situation)) faults.push(silentController(revision));
  return mainFault(faults, `${revision.available} of ${revision.replicas} pods are available`, situation);
}

/** Why revisions that were scaled down still have pods. */
export function faultOfShutdown(revisions: readonly Revision[], situation: RolloutSituation): RolloutFault {
  const faults = livePodsOf(revisions, situation.pods).map((pod) => faultOfStopping(pod, situation));
  const silent = revisions.flatMap((revision) => controllerSilence(revision, situation));
  return mainFault([...faults, ...silent], "old pods are stopping", situation);
}

export function faultOfStopping({ metadata, spec }: Pod, situation: RolloutSituation): RolloutFault {
  // The timestamp is the end of the pod's grace period.
  const { name, deletionTimestamp, finalizers } = metadata ?? {};
  if (!isOverdue(deletionTimestamp, situation)) return underWay("Stopping", `pod ${name} is still stopping`);
  if (finalizers?.length) return application("Finalizers", `pod ${name} is kept by ${finalizers.join(", ")}`);
  return infrastructure("NodeNotResponding", `node ${spec?.nodeName} has not stopped pod ${name}`);
}

export function faultOfPod(pod: Pod, situation: RolloutSituation): RolloutFault {
  const found = pod.spec?.nodeName ? faultOnNode(pod, situation) : faultOfScheduling(pod, situation);
  return { ...found, message: `pod ${pod.metadata?.name} ${found.message}`, pod };
}

/** Why the cluster would not create a pod: a quota or a policy, or a part of the cluster that is down. */
export function faultOfRefusal(message: string): RolloutFault {
  return (UNREACHABLE.test(message) ? infrastructure : application)("PodRefused", message);
}

/** What the cluster answered, if it would not create a revision's pods. */
export function refusalOf({ rc }: Revision): string | undefined {
  const failure = conditionOf(rc, "ReplicaFailure");
  return failure?.status === "True" ? failure.message || "its pods cannot be created" : undefined;
}

function mainFault(faults: RolloutFault[], otherwise: string, { nodes }: RolloutSituation): RolloutFault {
  if (!nodes.some(isReady)) return infrastructure("NoReadyNode", "no node is ready");
  const ofApplication = faults.filter(({ of }) => of === "application");
  // That a pod is not ready says least.
  return (
    ofApplication.find(({ reason }) => reason !== NOT_READY.reason) ??
    ofApplication[0] ??
    faults.find(({ of }) => of === "infrastructure") ??
    faults[0] ??
    underWay("Progressing", otherwise)
  );
}

function controllerFaults(revision: Revision, situation: RolloutSituation): RolloutFault[] {
  const refusal = refusalOf(revision);
  return refusal ? [faultOfRefusal(refusal)] : controllerSilence(revision, situation);
}

function controllerSilence(revision: Revision, { revisions, now }: RolloutSituation): RolloutFault[] {
  const { rc } = revision;
  const unseen = (rc.status?.observedGeneration ?? 0) < (rc.metadata?.generation ?? 0);
  const scaledAt = revisions.at(-1)?.journal.scaledAt ?? now;
  return unseen && now - scaledAt >= RESPONSE_TIMEOUT_MS ? [silentController(revision)] : [];
}

/** Whether all of a revision's pods have long been available. After an outage its controller is slow to see that. */
function isUncounted(revision: Revision, { pods, now }: RolloutSituation): boolean {
  const { metadata, spec } = revision.rc;
  const due = { now: now - (spec?.minReadySeconds ?? 0) * SECOND };
  const readySince = (pod: Pod) => conditionOf(pod, "Ready")?.lastTransitionTime;
  const available = livePodsOf([revision], pods).filter(
    (pod) => controllerOf(pod)?.uid === metadata?.uid && isServing(pod) && isOverdue(readySince(pod), due),
  );
  return available.length >= revision.replicas;
}

function silentController({ name }: Revision): RolloutFault {
  return infrastructure("ControllerNotResponding", `the cluster's controller manager has not acted on ${name}`);
}

function faultOfScheduling(pod: Pod, situation: RolloutSituation): RolloutFault {
  const selector = Object.entries(pod.spec?.nodeSelector ?? {});
  const eligible = situation.nodes.filter(({ metadata }) =>
    selector.every(([key, value]) => metadata?.labels?.[key] === value),
  );
  const isNowhereAtAll = eligible.length === 0 && situation.nodes.length > 0;
  if (!isNowhereAtAll && !eligible.some(takesPods)) return infrastructure("NoReadyNode", "has no ready node to run on");

  const verdict = conditionOf(pod, "PodScheduled");
  if (verdict?.status === "False" && verdict.reason !== "SchedulerError") {
    return application("Unschedulable", `cannot be scheduled: ${verdict.message}`);
  }
  const whose = isOverdue(pod.metadata?.creationTimestamp, situation) ? infrastructure : underWay;
  return whose("SchedulerNotResponding", "has not been scheduled");
}

function faultOnNode(pod: Pod, situation: RolloutSituation): RolloutFault {
  const nodeName = pod.spec?.nodeName;
  const node = situation.nodes.find(({ metadata }) => metadata?.name === nodeName);
  if (!node || !isReady(node)) return infrastructure("NodeNotReady", `is on node ${nodeName}, which is not ready`);

  if (isBeingCreated(pod)) return faultOfCreation(pod, situation);
  const [found] = containerStatusesOf(pod).flatMap((status) => faultOfContainer(status, pod, situation) ?? []);
  return found ?? NOT_READY;
}

/** A busy kubelet reports a pod's status seconds after its Events, so a pod that seems unstarted may well be running. */
function faultOfCreation(pod: Pod, situation: RolloutSituation): RolloutFault {
  const events = situation.podEvents.get(pod.metadata?.name ?? "");
  if (!events) return underWay("Starting", "is starting");
  const { type, reason = "", message = "", lastTimestamp = pod.metadata?.creationTimestamp } = events.at(-1) ?? {};
  if (SANDBOX_EVENTS.includes(reason)) return infrastructure("SandboxFailed", `has no sandbox or network: ${message}`);
  if (reason === "Pulling" || PULL_FAILED.test(message)) {
    return infrastructure("ImagePulling", "is waiting for its image to arrive");
  }
  if (events.some((event) => event.reason === "Unhealthy")) return NOT_READY;
  if (type === "Warning" && !PAST_EVENTS.includes(reason)) {
    const isTransient = !reason.endsWith("Hook") && (UNREACHABLE.test(message) || KUBELET_BEHIND.test(message));
    return (isTransient ? infrastructure : application)(reason, `cannot start: ${message}`);
  }
  // A container that has been created may be in its postStart hook, for as long as that takes.
  if (RUN_EVENTS.includes(reason) || !isOverdue(lastTimestamp, situation)) return underWay("Starting", "is starting");
  // A node that has died is called ready for most of a minute.
  return infrastructure("NodeNotResponding", `has not been started by ${pod.spec?.nodeName}`);
}

function faultOfContainer(status: ContainerStatus, pod: Pod, situation: RolloutSituation): RolloutFault | undefined {
  const { name, ready, state, lastState } = status;
  const { reason = "", message = "" } = state?.waiting ?? {};
  if (ready || reason === "PodInitializing" || reason === "ContainerCreating") return undefined;
  if (PULL_FAULTS.includes(reason)) return faultOfPull(status, pod, situation);
  const exit = state?.terminated ?? lastState?.terminated;
  if (exit && exit.reason !== "Unknown") {
    const how = `${exit.exitCode}${exit.reason === "OOMKilled" ? ", out of memory" : ""}`;
    return application("Crashed", `failed: container "${name}" exited with code ${how}`);
  }
  return reason ? application(reason, `cannot start container "${name}": ${message || reason}`) : undefined;
}

function faultOfPull(
  { name, image, state }: ContainerStatus,
  pod: Pod,
  { now, inContactSince }: RolloutSituation,
): RolloutFault {
  const { reason, message = "" } = state?.waiting ?? {};
  const since = Math.max(Date.parse(pod.metadata?.creationTimestamp ?? ""), inContactSince);
  // Admission found that the pod may pull from the platform's registry, so at first a refusal is not held against it.
  if (now - since < PULL_SECRET_GRACE_MS && isRefusal(message) && image.startsWith(`${INTERNAL_REGISTRY}/`)) {
    return infrastructure("PullSecretPending", `may lack its pull secret so far, for container "${name}": ${message}`);
  }
  const isDown = reason === "RegistryUnavailable" || mayPass(message);
  const why = `cannot pull the image of container "${name}": ${message}`;
  return isDown ? infrastructure("RegistryUnavailable", why) : application("ImageMissing", why);
}

export function isOverdue(since: string | undefined, { now }: Pick<RolloutSituation, "now">): boolean {
  return now - Date.parse(since ?? "") >= RESPONSE_TIMEOUT_MS;
}

function takesPods(node: Node): boolean {
  return isReady(node) && !node.spec?.taints?.some(({ key }) => NODE_TROUBLE_TAINT.test(key));
}
