import { describe, expect, test } from "vitest";
import { execHook, imageTrigger, specWith, templateWith } from "../testing/configs.ts";
import type { ConfigSpec, Strategy } from "./schema.ts";
import { imageTriggersOf, rollingBounds } from "./spec.ts";
import { omissions, specProblems, statusProblems, templateShapeProblems } from "./validate.ts";
import { specWarnings } from "./warnings.ts";

describe("defaults", () => {
  test("are OpenShift's", () => {
    expect(specWith({ replicas: undefined })).toEqual({
      replicas: 0,
      test: false,
      revisionHistoryLimit: 10,
      selector: { app: "web" },
      template: templateWith("v1"),
      triggers: [{ type: "ConfigChange" }],
      strategy: {
        type: "Rolling",
        activeDeadlineSeconds: 21_600,
        resources: {},
        rollingParams: {
          intervalSeconds: 1,
          updatePeriodSeconds: 1,
          timeoutSeconds: 600,
          maxSurge: "25%",
          maxUnavailable: "25%",
        },
      },
    });
  });

  test("complete a trigger and a hook, and change nothing the second time", () => {
    const spec = specWith({ triggers: [imageTrigger("web")], strategy: { rollingParams: { pre: execHook("true") } } });
    expect(imageTriggersOf(spec)[0]?.from).toEqual({ kind: "ImageStreamTag", namespace: "shop", name: "web:latest" });
    expect(spec.strategy?.rollingParams?.pre?.execNewPod?.containerName).toBe("web");
    expect(specWith(spec)).toEqual(spec);
    expect(specProblems(spec)).toEqual([]);
  });

  test("make a trigger on a stream follow its latest tag, and an absent bound 0", () => {
    const trigger = imageTrigger("web");
    Object.assign(trigger.imageChangeParams.from, { kind: "ImageStream" });
    const spec = specWith({ triggers: [trigger], strategy: { type: "", rollingParams: { maxSurge: 2 } } });
    expect(imageTriggersOf(spec)[0]?.from).toMatchObject({ kind: "ImageStreamTag", name: "web:latest" });
    expect(spec.strategy).toMatchObject({ type: "Rolling", rollingParams: { maxSurge: 2, maxUnavailable: 0 } });
    expect([...omissions({ triggers: [trigger] })]).toEqual([]);
  });

  test("leave an empty list of triggers empty", () => {
    expect(specWith({ triggers: [] }).triggers).toEqual([]);
  });

  test.for<[Strategy["rollingParams"], number, number, number]>([
    [{}, 10, 3, 2],
    [{}, 1, 1, 0],
    [{ maxSurge: 2 }, 10, 2, 0],
    [{ maxSurge: "0%" }, 2, 0, 1],
    [{ maxUnavailable: 0 }, 4, 1, 0],
  ])("make %j of %i pods a surge of %i and %i unavailable", ([rollingParams, replicas, surge, unavailable]) => {
    expect(rollingBounds(specWith({ strategy: { rollingParams } }).strategy, replicas)).toEqual({ surge, unavailable });
  });
});

describe("validation", () => {
  const pre = (hook: object) => ({
    strategy: { rollingParams: { pre: { failurePolicy: "Abort" as const, ...hook } } },
  });
  const custom = { type: "Custom" as const, customParams: { image: "deployer" } };
  const podSpec = { containers: [{ name: "web" }], restartPolicy: "Never" };

  test.for<[string, Partial<ConfigSpec>]>([
    ["spec.selector", { template: { spec: templateWith("v1").spec } }],
    ["spec.template.metadata.labels", { selector: { app: "other" } }],
    ["spec.template.spec.restartPolicy", { template: { ...templateWith("v1"), spec: podSpec } }],
    ["spec.minReadySeconds", { minReadySeconds: 600 }],
    ["spec.triggers[0].imageChangeParams", { triggers: [{ type: "ImageChange" }] }],
    ["spec.triggers[0].imageChangeParams.from.name", { triggers: [imageTrigger("tools/web:v1")] }],
    ["spec.strategy.activeDeadlineSeconds", { strategy: { activeDeadlineSeconds: 600 } }],
    ["spec.strategy.activeDeadlineSeconds", { strategy: { rollingParams: { timeoutSeconds: 21_600 } } }],
    ["spec.minReadySeconds", { minReadySeconds: 9, strategy: { ...custom, activeDeadlineSeconds: 9 } }],
    ["spec.strategy.annotations", { strategy: { annotations: { "not a key": "", "Example.com/Fine": "" } } }],
    ["spec.strategy.rollingParams.pre.execNewPod.env[0].name", pre({ execNewPod: { env: [{ name: "a.b" }] } })],
    ["spec.strategy.recreateParams.mid", { strategy: { ...custom, recreateParams: { mid: {} } } }],
    ["spec.strategy.customParams.image", { strategy: { type: "Custom" } }],
    ["spec.strategy.customParams", { strategy: { customParams: { command: ["openshift-deploy"] } } }],
    [
      "spec.strategy.rollingParams.maxUnavailable",
      { strategy: { rollingParams: { maxSurge: 0, maxUnavailable: "0%" } } },
    ],
    ["spec.strategy.rollingParams.maxUnavailable", { strategy: { rollingParams: { maxUnavailable: "101%" } } }],
    ["spec.strategy.rollingParams.pre", pre({})],
    ["spec.strategy.rollingParams.pre.execNewPod.volumes", pre({ execNewPod: { command: ["x"], volumes: [""] } })],
    [
      "spec.strategy.rollingParams.pre.tagImages[0].to.kind",
      pre({ tagImages: [{ to: { kind: "DockerImage", name: "a" } }] }),
    ],
  ])("finds a mistake in %s", ([field, overrides]) => {
    expect(specProblems(specWith(overrides)).map((problem) => problem.field)).toEqual([field]);
  });

  test.for<[string, Partial<ConfigSpec>]>([
    ['"Nightly" starts no rollout', { triggers: [{ type: "Manual" }, { type: "Nightly" }] }],
    ['no container "wbe"', { triggers: [imageTrigger("web", true, ["wbe"])] }],
    ["overrides an earlier", { triggers: [imageTrigger("web:a"), imageTrigger("web:b")] }],
    ['no volume "data"', pre({ execNewPod: { command: ["x"], volumes: ["data"] } })],
    ["the hook will fail", pre({ execNewPod: { command: ["x"], containerName: "wbe" } })],
    ["counts as Abort", pre(execHook("true", "abort"))],
    ["does not run this hook", { strategy: { recreateParams: { mid: execHook("true") } } }],
  ])("accepts what OpenShift does, with the warning: %s", ([warning, overrides]) => {
    expect(specProblems(specWith(overrides))).toEqual([]);
    expect(specWarnings(specWith(overrides))).toEqual([expect.stringContaining(warning)]);
  });

  test("lets a stored fault pass until a write changes it", () => {
    const withDeadline = (activeDeadlineSeconds: number, replicas = 1) =>
      specWith({ replicas, strategy: { activeDeadlineSeconds } });
    expect(specProblems(withDeadline(10, 2), withDeadline(10))).toEqual([]);
    expect(specProblems(withDeadline(11), withDeadline(10))).toHaveLength(1);
  });

  test("wants a trigger's tag and a hook's kind spelled out, unless they are stored already", () => {
    const sent = { triggers: [imageTrigger("web")], ...pre({ tagImages: [{ to: { name: "web:live" } }] }) };
    expect([...omissions(sent, specWith())].map(({ field }) => field)).toEqual([
      "spec.triggers[0].imageChangeParams.from.name",
      "spec.strategy.rollingParams.pre.tagImages[0].to.kind",
    ]);
    expect([...omissions(sent, specWith(sent))]).toEqual([]);
  });

  test("lets no write of the status lower the version", () => {
    expect(statusProblems({ latestVersion: 3 }, { latestVersion: 2 })).toEqual([]);
    expect(statusProblems({ latestVersion: 1 }, { latestVersion: 2 })).toMatchObject([
      { field: "status.latestVersion" },
    ]);
  });

  test("refuses a template that cannot be read", () => {
    const template = { spec: { containers: "web" } } as unknown as ConfigSpec["template"];
    expect(templateShapeProblems({ template })).toMatchObject([{ field: "spec.template.spec.containers" }]);
  });
});
