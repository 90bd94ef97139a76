import { describe, expect, test } from "vitest";
import { execHook, imageTrigger, specWith, templateWith } from "../testing/configs.ts";
import type { ConfigSpec, Strategy } from "./schema.ts";
import { imageTriggersOf, rollingBounds } from "./spec.ts";
import { specProblems, templateShapeProblems } from "./validate.ts";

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
  const podSpec = { containers: [{ name: "web" }], restartPolicy: "Never" };

  test.for<[string, Partial<ConfigSpec>]>([
    ["spec.selector", { template: { spec: templateWith("v1").spec } }],
    ["spec.template.metadata.labels", { selector: { app: "other" } }],
    ["spec.template.spec.restartPolicy", { template: { ...templateWith("v1"), spec: podSpec } }],
    ["spec.minReadySeconds", { minReadySeconds: 600 }],
    ["spec.triggers[0].imageChangeParams", { triggers: [{ type: "ImageChange" }] }],
    ["spec.triggers[0].imageChangeParams.from.name", { triggers: [imageTrigger("tools/web:v1")] }],
    ["spec.triggers[0].imageChangeParams.containerNames", { triggers: [imageTrigger("web", true, ["wbe"])] }],
    ["spec.triggers[1].imageChangeParams", { triggers: [imageTrigger("web:a"), imageTrigger("web:b")] }],
    ["spec.strategy.customParams.image", { strategy: { type: "Custom" } }],
    ["spec.strategy.customParams", { strategy: { customParams: { command: ["openshift-deploy"] } } }],
    [
      "spec.strategy.rollingParams.maxUnavailable",
      { strategy: { rollingParams: { maxSurge: 0, maxUnavailable: "0%" } } },
    ],
    ["spec.strategy.rollingParams.maxUnavailable", { strategy: { rollingParams: { maxUnavailable: "101%" } } }],
    ["spec.strategy.rollingParams.pre", pre({})],
    ["spec.strategy.rollingParams.pre.execNewPod.volumes", pre({ execNewPod: { command: ["x"], volumes: ["data"] } })],
    [
      "spec.strategy.rollingParams.pre.tagImages[0].to.kind",
      pre({ tagImages: [{ to: { kind: "DockerImage", name: "a" } }] }),
    ],
  ])("finds a mistake in %s", ([field, overrides]) => {
    expect(specProblems(specWith(overrides)).map((problem) => problem.field)).toEqual([field]);
  });

  test("refuses a template that cannot be read", () => {
    const template = { spec: { containers: "web" } } as unknown as ConfigSpec["template"];
    expect(templateShapeProblems({ template })).toMatchObject([{ field: "spec.template.spec.containers" }]);
  });
});
