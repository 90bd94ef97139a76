import { describe, expect, test } from "vitest";
import { isReady } from "#core/kinds/pod-status";
import { DNS_SUBDOMAIN, labels } from "#runtime/api/schema";
import type { ConfigSpec, Strategy } from "../config/schema.ts";
import { execHook, imageTrigger, templateWith } from "../testing/configs.ts";
import { Simulation } from "../testing/simulation.ts";
import { ANNOTATIONS, REVISION_NAME } from "./names.ts";
import { isTask } from "./pods.ts";
import { configNameOf } from "./revision.ts";
import { statusOf } from "./status.ts";

const rolling = (params: Strategy["rollingParams"] = {}): Strategy => ({
  rollingParams: { timeoutSeconds: 10, ...params },
});
const recreate = (params: Strategy["recreateParams"] = {}): Strategy => ({
  type: "Recreate",
  recreateParams: { timeoutSeconds: 10, ...params },
});
const fresh = (spec: Partial<ConfigSpec> = {}) => new Simulation({ replicas: 2, strategy: rolling(), ...spec });
const rolledOut = (spec: Partial<ConfigSpec> = {}) => fresh(spec).run(8);
const storyOf = ({ latest }: Simulation) => latest.journal.story.map(({ text }) => text);
const eventsOf = ({ done }: Simulation) => done.flatMap((action) => (action.do === "announce" ? action.reason : []));
const CANCEL = { [ANNOTATIONS.cancelled]: "true", [ANNOTATIONS.reason]: "cancelled by the user" };
const RETRY = { [ANNOTATIONS.phase]: "New", [ANNOTATIONS.cancelled]: undefined, [ANNOTATIONS.reason]: undefined };

describe("a rollout", () => {
  test("replaces pods one by one, and tells its story", () => {
    const simulation = rolledOut().deploy("v2").run(8);
    expect(storyOf(simulation)).toEqual([
      "Rolling out web-2 (Rolling strategy, config change)",
      "Scaling web-2 up to 1",
      "Scaling web-1 down to 1",
      "Scaling web-2 up to 2",
      "Scaling web-1 down to 0",
      "web-2 successfully rolled out",
      "Success",
    ]);
    expect(simulation.config.status).toMatchObject({ latestVersion: 2, updatedReplicas: 2, availableReplicas: 2 });
  });

  test("rests for updatePeriodSeconds between changes", () => {
    const simulation = rolledOut({ strategy: rolling({ updatePeriodSeconds: 20 }) }).deploy("v2");
    expect(simulation.run(19).summary).toEqual(["web-1 Complete 2", "web-2 Running 1"]);
    expect(simulation.run(50).summary).toEqual(["web-1 Complete 0", "web-2 Complete 2"]);
  });

  test("is not started by a change of size or strategy", () => {
    expect(rolledOut().edit({ replicas: 5, strategy: recreate() }).run(3).summary).toEqual(["web-1 Complete 5"]);
  });

  test("follows a change of size on its way", () => {
    const simulation = rolledOut().deploy("v2").run(1).edit({ replicas: 4 }).run(8);
    expect(simulation.summary).toEqual(["web-1 Complete 0", "web-2 Complete 4"]);
  });

  test("never shows the last success while a new one is due", () => {
    const simulation = rolledOut().deploy("v2");
    for (let pass = 0; pass < 4; pass++) {
      const { conditions } = statusOf(simulation.situation, []);
      expect(JSON.stringify(conditions)).not.toContain("NewReplicationControllerAvailable");
      simulation.step();
    }
  });

  test("waits while the config is paused, and says so", () => {
    const simulation = rolledOut().edit({ paused: true, replicas: 3 }).deploy("v2").run(3);
    expect(simulation.summary).toEqual(["web-1 Complete 3"]);
    expect(simulation.progressing?.reason).toBe("DeploymentConfigPaused");
    expect(simulation.edit({ paused: false }).run(8).summary).toEqual(["web-1 Complete 0", "web-2 Complete 3"]);
  });

  test("waits for a trigger's image", () => {
    const simulation = rolledOut({ template: templateWith(" "), triggers: [imageTrigger(), { type: "ConfigChange" }] });
    expect(simulation.summary).toEqual([]);
    expect(simulation.progressing).toMatchObject({ status: "Unknown", reason: "WaitingForImage" });
  });

  test("of a test config leaves no pods", () => {
    const simulation = rolledOut({ test: true });
    expect(storyOf(simulation)).toContain("Scaling web-1 to 2");
    expect(simulation.summary).toEqual(["web-1 Complete 0"]);
  });

  test("is left to another program if the config says so, but can be cancelled", () => {
    const simulation = fresh();
    Object.assign(simulation.config.metadata ?? {}, { annotations: { [ANNOTATIONS.leftAlone]: "true" } });
    expect(simulation.run(15).summary).toEqual(["web-1 New 0"]);
    expect(simulation.progressing?.reason).toBe("NewReplicationControllerCreated");
    expect(simulation.annotate({ [ANNOTATIONS.phase]: "Complete" }).run(2).summary).toEqual(["web-1 Complete 2"]);
    expect(simulation.deploy("v2").run(2).annotate(CANCEL).run(2).summary).toEqual([
      "web-1 Complete 2",
      "web-2 Failed 0",
    ]);
  });

  test("gives way to a newer one", () => {
    const simulation = rolledOut().deploy("broken").run(3).deploy("v3").run(8);
    expect(simulation.summary).toEqual(["web-1 Complete 0", "web-2 Failed 0", "web-3 Complete 2"]);
  });

  test("by Recreate does not wait for pods that have ended", () => {
    const simulation = rolledOut({ strategy: recreate() });
    for (const phase of ["Failed", "Succeeded"]) {
      simulation.cluster.addPod({
        metadata: { name: phase, annotations: { [REVISION_NAME]: "web-1" } },
        status: { phase },
      });
    }
    expect(simulation.deploy("v2").run(6).summary).toEqual(["web-1 Complete 0", "web-2 Complete 2"]);
  });
});

describe("old revisions", () => {
  test("are deleted beyond the limit, except the last good one", () => {
    const simulation = rolledOut({ revisionHistoryLimit: 1 });
    for (const image of ["v2", "v3", "v4"]) simulation.deploy(image).run(8);
    expect(simulation.summary).toEqual(["web-3 Complete 0", "web-4 Complete 2"]);
    simulation.edit({ revisionHistoryLimit: 0 }).deploy("broken").run(15);
    expect(simulation.summary).toEqual(["web-4 Complete 2", "web-5 Failed 0"]);
  });

  test("are adopted by a new config of the same name, with no rollout", () => {
    const simulation = rolledOut().deploy("v2").run(8);
    for (const { metadata } of simulation.cluster.controllers.values()) delete metadata?.ownerReferences;
    simulation.config = { metadata: { ...simulation.config.metadata, uid: "again" }, spec: simulation.config.spec };
    expect(simulation.run(3).summary).toEqual(["web-1 Complete 0", "web-2 Complete 2"]);
    expect(simulation.latest.rc.metadata?.ownerReferences).toMatchObject([{ uid: "again" }]);
    expect(simulation.config.status?.latestVersion).toBe(2);
  });
});

describe("a fault of the application", () => {
  test("fails at the time-out, and the last good revision returns for good", () => {
    const simulation = rolledOut({ strategy: recreate() }).deploy("broken");
    expect(simulation.run(10).summary).toEqual(["web-1 Complete 0", "web-2 Running 1"]);
    expect(simulation.run(200).summary).toEqual(["web-1 Complete 2", "web-2 Failed 0"]);
    expect(simulation.progressing).toMatchObject({ status: "False", reason: "ProgressDeadlineExceeded" });
    expect(simulation.progressing?.message).toMatch(/no progress for 10 s: pod web-2-\d+ .* not become ready$/);
    expect(simulation.done).toContainEqual(
      expect.objectContaining({ quoting: expect.objectContaining({ container: "web" }) }),
    );
  });

  test("leaves its finding in the status until the next rollout", () => {
    const simulation = rolledOut().deploy("broken").run(200);
    expect(simulation.config.status?.finding).toMatchObject({ cause: "rollout-failed", fix: "oc -n shop logs dc/web" });
    expect(simulation.deploy("v3").run(1).config.status?.finding).toBeUndefined();
  });

  test("fails a first rollout, which is then tried again at growing intervals, up to a cap", () => {
    const simulation = fresh({ template: templateWith("broken") }).run(12);
    expect(simulation.progressing?.message).toContain("it will be tried again");
    const { story } = simulation.run(500).latest.journal;
    const pauses = story.flatMap(({ at, text }, index) =>
      /^Trying/.test(text) ? at - (story[index - 1]?.at ?? 0) : [],
    );
    expect(pauses).toEqual([10_000, 20_000, 40_000, 80_000, 120_000, 120_000]);
  });

  test("that passes lets a first rollout finish at once, without running its hook again", () => {
    const simulation = fresh({ template: templateWith("broken"), strategy: rolling({ pre: execHook("true") }) });
    expect(simulation.run(13).summary).toEqual(["web-1 Failed 2"]);
    simulation.cluster.brokenImages.clear();
    expect(simulation.run(2).summary).toEqual(["web-1 Complete 2"]);
    expect(simulation.cluster.taskRuns).toEqual(["web-1-hook-pre"]);
  });
});

describe("a fault of the infrastructure", () => {
  test("stops the time-out and the deadline, and is reported once", () => {
    const simulation = fresh({ strategy: { ...rolling(), activeDeadlineSeconds: 20 } });
    simulation.cluster.nodeIsReady = false;
    expect(simulation.run(100).progressing).toMatchObject({ reason: "WaitingForInfrastructure" });
    expect(eventsOf(simulation)).toEqual(["DeploymentCreated", "RolloutWaiting"]);
    simulation.cluster.nodeIsReady = true;
    expect(simulation.run(3).summary).toEqual(["web-1 Complete 2"]);
    expect(eventsOf(simulation)).not.toContain("RolloutFailed");
  });

  test("does not keep a rollout from being cancelled, or retried by hand", () => {
    const simulation = fresh();
    simulation.cluster.nodeIsReady = false;
    expect(simulation.run(20).annotate(CANCEL).run(200).summary).toEqual(["web-1 Failed 0"]);
    expect(simulation.progressing?.reason).toBe("RolloutCancelled");
    simulation.cluster.nodeIsReady = true;
    expect(simulation.annotate(RETRY).run(4).summary).toEqual(["web-1 Complete 2"]);
  });

  test("such as the server's own absence counts for no time-out", () => {
    const simulation = rolledOut().deploy("broken").run(5);
    simulation.inContactSince = simulation.cluster.now += 3_600_000;
    expect(simulation.run(9).latest.phase).toBe("Running");
    expect(simulation.run(2).latest.phase).toBe("Failed");
  });
});

describe("a hook", () => {
  test("that aborts ends even a first rollout for good", () => {
    const simulation = fresh({ strategy: rolling({ pre: execHook("false") }) }).run(200);
    expect(simulation.summary).toEqual(["web-1 Failed 0"]);
    expect(simulation.progressing?.message).toMatch(/the pre hook: pod web-1-hook-pre exited with code 1$/);
    expect(simulation.cluster.taskRuns).toHaveLength(1);
    expect(simulation.annotate(RETRY).run(5).cluster.taskRuns).toHaveLength(2);
  });

  test("that aborts after the update brings the old pods back before the new ones go", () => {
    const simulation = rolledOut()
      .edit({ strategy: rolling({ post: execHook("false") }) })
      .deploy("v2");
    simulation.run(12, () => expect(simulation.cluster.activePods.filter(isReady).length).toBeGreaterThanOrEqual(2));
    expect(simulation.summary).toEqual(["web-1 Complete 2", "web-2 Failed 0"]);
  });

  test("whose container does not exist fails at once", () => {
    const pre = { failurePolicy: "Abort", execNewPod: { command: ["true"], containerName: "wbe" } };
    expect(fresh({ strategy: rolling({ pre }) }).run(2).progressing?.message).toMatch(/has no container "wbe"$/);
  });

  test("whose failure is ignored lets the rollout go on", () => {
    const simulation = rolledOut({ strategy: recreate({ mid: execHook("false", "Ignore") }) });
    expect(simulation.summary).toEqual(["web-1 Complete 2"]);
    expect(eventsOf(simulation)).toContain("HookFailed");
  });

  test("that is retried fails the rollout at the time-out, and is stopped", () => {
    const simulation = rolledOut()
      .edit({ strategy: rolling({ pre: execHook("false", "Retry") }) })
      .deploy("v2");
    expect(simulation.run(9).latest.phase).toBe("Running");
    expect(simulation.run(5).summary).toEqual(["web-1 Complete 2", "web-2 Failed 0"]);
    expect(simulation.cluster.pods.filter(isTask)).toEqual([]);
  });

  test("may run for longer than the time-out, but not past the deadline", () => {
    const simulation = fresh({ strategy: { ...rolling({ pre: execHook("sleep") }), activeDeadlineSeconds: 30 } });
    expect(simulation.run(29).latest.phase).toBe("Running");
    expect(simulation.run(3).progressing?.message).toContain("not finished within the deadline of 30 s");
  });

  test("that went down with its node is run again", () => {
    const simulation = fresh({ strategy: rolling({ pre: execHook("sleep") }) }).run(3);
    const [lost] = simulation.cluster.pods;
    Object.assign(lost ?? {}, {
      status: { phase: "Failed", conditions: [{ type: "DisruptionTarget", status: "True" }] },
    });
    expect(simulation.run(3).cluster.pods).toMatchObject([{ status: { phase: "Running" } }]);
  });

  test("that a quota has no room for fails at the time-out, and is tried again", () => {
    const simulation = fresh({ strategy: rolling({ pre: execHook("true") }) });
    simulation.refusal = "exceeded quota";
    expect(simulation.run(12).progressing?.message).toContain("the pre hook: exceeded quota");
    simulation.refusal = undefined;
    expect(simulation.run(15).summary).toEqual(["web-1 Complete 2"]);
  });

  test("tags the revision's image once, or fails if it may not", () => {
    const strategy = rolling({ post: { failurePolicy: "Abort", tagImages: [{ to: { name: "web:live" } }] } });
    const simulation = rolledOut({ strategy });
    expect(simulation.done.filter((action) => action.do === "tagImage")).toEqual([
      { do: "tagImage", image: "v1", to: { project: "shop", stream: "web", tag: "live" } },
    ]);
    simulation.refusal = "forbidden";
    expect(simulation.deploy("v2").run(10).summary).toEqual(["web-1 Complete 2", "web-2 Failed 0"]);
  });
});

describe.for([
  ["never ends", { running: {} }],
  ["never starts", { waiting: { reason: "ImagePullBackOff", message: "connection refused" } }],
  ["fails", { terminated: { exitCode: 9 } }],
])("beside a sidecar that %s", ([, sidecar]) => {
  function withSidecar(strategy: Strategy): Simulation {
    const simulation = fresh({ strategy });
    simulation.cluster.sidecar = sidecar;
    return simulation.run(8);
  }

  test("hooks and Custom pods end with their own container, and are then stopped and kept", () => {
    const custom: Strategy = { type: "Custom", customParams: { image: "deployer", command: ["true"] } };
    for (const strategy of [rolling({ pre: execHook("true"), post: execHook("true", "Retry") }), custom]) {
      const { summary, cluster } = withSidecar(strategy);
      expect(summary).toEqual(["web-1 Complete 2"]);
      const tasks = cluster.pods.filter(isTask).map(({ metadata, status }) => `${metadata?.name} ${status?.phase}`);
      expect(tasks).toEqual(cluster.taskRuns.map((name) => `${name} Failed`));
    }
  });

  test("a hook fails by its own exit code", () => {
    const { progressing, cluster } = withSidecar(rolling({ pre: execHook("false") }));
    expect(progressing?.message).toMatch(/pod web-1-hook-pre exited with code 1$/);
    expect(cluster.pods).toMatchObject([{ status: { phase: "Failed" } }]);
  });

  test("a hook that is still running is left alone", () => {
    const { latest, cluster } = withSidecar(rolling({ pre: execHook("sleep") })).run(20);
    expect([latest.phase, latest.journal.waiting]).toEqual(["Running", undefined]);
    expect(cluster.pods[0]?.spec?.activeDeadlineSeconds).toBeUndefined();
  });
});

test.for([61, 63, 64, 253])("a config whose name has %i characters reaches any revision", (length) => {
  const simulation = fresh({ strategy: rolling({ pre: execHook("true") }) });
  const name = `${"a.".repeat(126)}a`.slice(1 - length).padStart(length, "b");
  simulation.config = { ...simulation.config, metadata: { ...simulation.config.metadata, name } };
  simulation.run(8).deploy("v2").config.status = { latestVersion: 1_000_000_000 };
  const { latest, cluster } = simulation.run(10);
  expect([latest.version, latest.phase, latest.available]).toEqual([1_000_000_000, "Complete", 2]);
  expect([configNameOf(latest.rc), new Set(cluster.taskRuns).size]).toEqual([name, 2]);
  expect(cluster.taskRuns.at(-1)?.length).toBeLessThanOrEqual(154);
  for (const { metadata } of [...cluster.controllers.values(), ...cluster.pods.filter(isTask)]) {
    expect(metadata?.name).toMatch(DNS_SUBDOMAIN);
  }
  for (const { metadata } of [latest.rc, ...cluster.pods])
    expect(labels.safeParse(metadata?.labels).error).toBeUndefined();
});
