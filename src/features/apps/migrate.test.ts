import { expect, test } from "vitest";
import { triggersOf } from "#core/images/workload-triggers";
import { toDeployment } from "./migrate.ts";
import { configWith, execHook, imageTrigger } from "./testing/configs.ts";

test("a Rolling config with an image trigger loses nothing", () => {
  const { deployment, lost } = toDeployment(
    configWith({
      replicas: 3,
      minReadySeconds: 5,
      triggers: [{ type: "ConfigChange" }, imageTrigger("web:prod")],
      strategy: { rollingParams: { maxSurge: 2, timeoutSeconds: 90 } },
    }),
  );
  const labels = { app: "web", deploymentconfig: "web" };
  expect(lost).toEqual([]);
  expect(deployment.metadata).toEqual({ name: "web", namespace: "shop", annotations: expect.any(Object) });
  expect(deployment.spec).toEqual({
    replicas: 3,
    minReadySeconds: 5,
    progressDeadlineSeconds: 90,
    revisionHistoryLimit: 10,
    selector: { matchLabels: labels },
    strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 2, maxUnavailable: 0 } },
    template: { metadata: { labels }, spec: { containers: [{ name: "web", image: "v1" }] } },
  });
  expect(triggersOf(deployment)).toMatchObject([{ source: { project: "shop", stream: "web", tag: "prod" } }]);
});

test("what a Deployment cannot do is named", () => {
  const strategy = {
    type: "Recreate" as const,
    recreateParams: { mid: execHook("migrate") },
    activeDeadlineSeconds: 60,
  };
  const { deployment, lost } = toDeployment(
    configWith({ strategy, test: true, triggers: [imageTrigger("web", false)] }),
  );
  expect(deployment.spec).toMatchObject({ replicas: 0, strategy: { type: "Recreate" } });
  expect(triggersOf(deployment)).toMatchObject([{ paused: true }]);
  expect(lost.map(({ field }) => field)).toEqual([
    "spec.strategy.recreateParams.mid",
    "spec.strategy.activeDeadlineSeconds",
    "spec.test",
    "spec.triggers",
    "spec.triggers",
  ]);
});
