import { describe, expect, test } from "vitest";
import { DAY, SECOND, timestamp } from "#core/support/duration";
import { buildIn, configWith, NOW } from "../testing/objects.ts";
import { concluded } from "./conclusion.ts";
import { decide, NODE_GRACE_MS, START_TIMEOUT_MS } from "./decide.ts";
import { beyondHistory } from "./history.ts";

const DIGEST = `sha256:${"a".repeat(64)}`;

const podIn = (phase, state, status = {}) => ({
  spec: { nodeName: "node1", containers: [] },
  status: { phase, containerStatuses: [{ name: "build", state }], ...status },
});
const ended = (exitCode, report) => ({ terminated: { exitCode, message: JSON.stringify({ stages: [], ...report }) } });
const RUNNING = podIn("Running", { running: {} });
const WITH_SIDECAR = podIn("Pending", undefined, {
  containerStatuses: [
    { name: "agent", state: { waiting: { reason: "ErrImagePull" } } },
    ...RUNNING.status.containerStatuses,
  ],
});
const PUSHED = podIn("Succeeded", ended(0, { digest: DIGEST, commit: { commit: "abc" } }));
const BROKEN = podIn(
  "Failed",
  ended(1, { step: { name: "The push", reason: "PushImageToRegistryFailed", error: "no" } }),
);
const UNSCHEDULABLE = {
  status: { phase: "Pending", conditions: [{ type: "PodScheduled", status: "False", message: "0/1 nodes" }] },
};
const deleted = (pod) => ({ ...pod, metadata: { deletionTimestamp: timestamp(NOW) } });
const silentNode = {
  status: { conditions: [{ type: "Ready", status: "Unknown", lastTransitionTime: timestamp(NOW) }] },
};

function started(phase, spec = {}, status = {}) {
  const build = buildIn(phase, 1, spec);
  return { ...build, status: { ...build.status, startTimestamp: timestamp(NOW), ...status } };
}
const after = (ms, build, more = {}) => decide({ build, siblings: [], now: NOW + ms, ...more });
const summary = (decision) =>
  [decision.do, decision.phaseStatus?.phase, decision.phaseStatus?.reason].filter(Boolean).join(" ");

test.each([
  ["a new build", "start", buildIn("New"), {}],
  ["a pod made just before a restart", "watch Running", buildIn("New"), { pod: RUNNING }],
  ["a pod that ended while the server was down", "end Complete", buildIn("New"), { pod: PUSHED }],
  ["a failed step", "end Failed PushImageToRegistryFailed", started("Running"), { pod: BROKEN }],
  ["a build that runs beside a sidecar that cannot", "watch Running", started("Pending"), { pod: WITH_SIDECAR }],
  ["a pod that is gone", "end Error BuildPodDeleted", started("Pending"), {}],
  ["a pod that is going", "end Error BuildPodDeleted", started("Running"), { pod: deleted(RUNNING) }],
  ["a pod that its deletion stopped", "end Error BuildPodDeleted", started("Running"), { pod: deleted(BROKEN) }],
  ["a node that is gone", "end Error BuildNodeLost", started("Running"), { pod: RUNNING, node: "gone" }],
  ["a node that has just gone silent", "watch Running", started("Running"), { pod: RUNNING, node: silentNode }],
  ["a cancel with no pod", "end Cancelled CancelledBuild", started("New", {}, { cancelled: true }), {}],
  ["a deletion that a finalizer delays", "end Cancelled CancelledBuild", deleted(started("Running")), { pod: RUNNING }],
  [
    "a pod that can never be made",
    "end Failed CannotCreateBuildPod",
    buildIn("New"),
    { obstacle: { reason: "CannotCreateBuildPod", message: "It is invalid.", isPermanent: true } },
  ],
  ["a cancel that came too late", "end Complete", started("Running", {}, { cancelled: true }), { pod: PUSHED }],
  [
    "a pod that the kubelet stopped at its deadline",
    "end Failed DeadlineExceeded",
    started("Running"),
    { pod: podIn("Failed", ended(143, {}), { reason: "DeadlineExceeded" }) },
  ],
  [
    "a drained node",
    "end Error BuildPodEvicted",
    started("Running"),
    { pod: deleted(podIn("Running", { running: {} }, { conditions: [{ type: "DisruptionTarget", status: "True" }] })) },
  ],
])("%s: %s", (_, expected, build, more) => expect(summary(after(0, build, more))).toBe(expected));

describe("every wait has an end, and its reason stays", () => {
  const obstacle = { reason: "InvalidOutputReference", message: "There is no stream." };
  const backOff = podIn("Pending", { waiting: { reason: "ImagePullBackOff", message: "manifest unknown" } });
  test.each([
    ["InvalidOutputReference", START_TIMEOUT_MS, started("New"), { obstacle }],
    ["BuildPodUnschedulable", START_TIMEOUT_MS, started("Pending"), { pod: UNSCHEDULABLE }],
    ["BuildPodUnschedulable", 5 * SECOND, started("Pending", { completionDeadlineSeconds: 5 }), { pod: UNSCHEDULABLE }],
    ["PullBuilderImageFailed", START_TIMEOUT_MS, started("Pending"), { pod: backOff }],
    ["BuildPodNotStarted", START_TIMEOUT_MS, started("Pending"), { pod: podIn("Pending", {}) }],
    ["BuildNodeLost", NODE_GRACE_MS, started("Running"), { pod: RUNNING, node: silentNode }],
    ["DeadlineExceeded", 5 * SECOND, started("Running", { completionDeadlineSeconds: 5 }), { pod: RUNNING }],
    ["DeadlineExceeded", DAY, started("Running"), { pod: RUNNING }],
  ])("%s after %i ms", (reason, limit, build, more) => {
    expect(after(limit - 1, build, more)).toMatchObject({ do: "watch", until: NOW + limit });
    expect(after(limit, build, more)).toMatchObject({ do: "end", phaseStatus: { reason } });
  });
});

// A word for each build of a config, oldest first: its policy and its phase.
test.each([
  ["Serial:Running Serial:New Serial:New", "watch queue queue"],
  ["Serial:Failed Serial:New Serial:New", "- start queue"],
  ["Parallel:Running Parallel:New Parallel:New", "watch start start"],
  ["Serial:New Parallel:New", "start queue"],
  ["Parallel:Running Serial:New Parallel:New", "watch queue queue"],
  ["SerialLatestOnly:Running SerialLatestOnly:New SerialLatestOnly:New", "watch end queue"],
  ["SerialLatestOnly:Pending SerialLatestOnly:New", "end queue"],
  ["SerialLatestOnly:New SerialLatestOnly:Cancelled", "start -"],
])("%s: %s", (given, expected) => {
  const siblings = given.split(" ").map((word, at) => {
    const [runPolicy, phase] = word.split(":");
    return buildIn(phase, at + 1, { runPolicy });
  });
  const decisions = siblings.map((build) => {
    const pod = { Running: RUNNING, Pending: UNSCHEDULABLE }[build.status.phase];
    return pod || build.status.phase === "New" ? after(0, build, { siblings, pod }).do : "-";
  });
  expect(decisions.join(" ")).toBe(expected);
});

test("an end records the image, the commit and the time, and a failure the last of the log", () => {
  const end = (pod) => {
    const build = started("Running");
    return concluded(build, { ...after(0, build, { pod }), lastLines: [..."1234567"] }, NOW + 3 * SECOND);
  };
  expect(end(PUSHED)).toMatchObject({
    spec: { revision: { git: { commit: "abc" } } },
    status: {
      output: { to: { imageDigest: DIGEST } },
      duration: 3e9,
      logSnippet: undefined,
      conditions: [
        { type: "New", status: "False" },
        { type: "Complete", status: "True" },
      ],
    },
  });
  expect(end(BROKEN).status).toMatchObject({ message: "The push failed: no", logSnippet: "3\n4\n5\n6\n7" });
});

test("a build that was cut off says which step it had reached, and one that failed says so once", () => {
  const build = started("Running");
  const messageOf = (pod) =>
    concluded(build, { ...after(0, build, { pod }), lastLines: [], step: "The push" }, NOW).status.message;
  expect(messageOf(undefined)).toBe('The build\'s pod was deleted. It had reached the step "The push".');
  expect(messageOf(BROKEN)).toBe("The push failed: no");
});

test("history keeps the newest of each kind, and all that has not ended", () => {
  const phases = ["Complete", "Failed", "Running", "Cancelled", "Complete", "Error", "Complete", "New"];
  const builds = phases.map((phase, at) => buildIn(phase, at + 1));
  const { spec } = configWith({ successfulBuildsHistoryLimit: 2, failedBuildsHistoryLimit: 1 });
  expect(beyondHistory(spec, builds).map(({ metadata }) => metadata.name)).toEqual(["web-1", "web-4", "web-2"]);
});
