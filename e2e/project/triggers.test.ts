import type { PodTemplateSpec } from "kubernetes-types/core/v1.js";
import { describe } from "vitest";
import { podTemplateOf, WORKLOAD_TYPES } from "#core/kinds/workloads";
import { waitFor } from "#core/support/wait";
import type { ConfigSpec } from "#features/apps/config/schema";
import { imageOf } from "#features/apps/config/spec";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { test } from "../support/project-test.ts";
import { shared } from "../support/shared.ts";
import type { WebProject } from "../support/web-project.ts";

function following(web: WebProject, name: string, namespace?: string): Partial<ConfigSpec> {
  const imageChangeParams = { automatic: true, containerNames: ["web"], from: { name, namespace } };
  return {
    template: web.template({ image: " " }),
    triggers: [{ type: "ConfigChange" }, { type: "ImageChange", imageChangeParams }],
  };
}

async function deployed(web: WebProject): Promise<[number | undefined, string | undefined]> {
  const { spec, status } = await web.config();
  return [status?.latestVersion, imageOf(spec.template, "web")];
}

/** Workloads of each kind that start no pod. */
function dormantWorkloads(template: PodTemplateSpec): Record<string, object> {
  const spec = { selector: { matchLabels: template.metadata?.labels }, template };
  const once = { ...template, spec: { ...template.spec, restartPolicy: "Never" } };
  const nowhere = { ...template, spec: { ...template.spec, nodeSelector: { nowhere: "true" } } };
  const cron = { schedule: "@yearly", suspend: true, jobTemplate: { spec: { template: once } } };
  return {
    Deployment: { apiVersion: "apps/v1", spec: { ...spec, replicas: 0 } },
    StatefulSet: { apiVersion: "apps/v1", spec: { ...spec, replicas: 0, serviceName: "web" } },
    DaemonSet: { apiVersion: "apps/v1", spec: { ...spec, template: nowhere } },
    CronJob: { apiVersion: "batch/v1", spec: cron },
  };
}

function awaitImage(web: WebProject, kind: string, image: string): Promise<unknown> {
  const type = WORKLOAD_TYPES.find((one) => one.kind === kind);
  const current = async () =>
    imageOf(podTemplateOf(await web.kube.get(type, { namespace: web.name, name: "web" })), "web");
  return waitFor(`${kind} to run ${image}`, async () => (await current()) === image);
}

describe.skipIf(NO_CLUSTER).concurrent("image triggers", () => {
  test("a missing tag is reported, fires once when it arrives, and survives a second apply", async ({
    web,
    expect,
  }) => {
    const manifest = web.manifest(following(web, "web:prod"));
    await web.apply(manifest);
    expect((await web.awaitCondition("TagNotFound")).message).toBe(`the tag ${web.name}/web:prod does not exist`);
    expect((await web.try(["rollout", "latest", "dc/web"])).stderr).toContain("web:prod does not exist");

    await web.oc("tag", "web:latest", "web:prod");
    expect(await web.rolledOut()).toBe("web-1");
    const { metadata, status } = await web.config();
    expect(status?.details?.message).toBe("image change");
    expect(status?.conditions?.map(({ type }) => type)).toEqual(["Available", "Progressing"]);

    await web.apply(manifest);
    expect((await web.try(["replace", "-f", "-"], manifest)).code).toBe(0);
    expect((await web.config()).metadata?.generation).toBe(metadata?.generation);
    expect(await deployed(web)).toEqual([1, web.image]);
  });

  test("a move of the tag rolls out, unless a rollback has made the trigger manual", async ({ web, expect }) => {
    await web.deploy({ ...following(web, "web:latest"), replicas: 0 });
    const second = await web.push("latest", "v2");
    // Until the trigger has fired, `oc rollout status` speaks of the first revision.
    await eventually(() => deployed(web)).toEqual([2, second]);
    expect(await web.rolledOut()).toBe("web-2");
    expect((await web.try(["set", "image", "dc/web", "web=other"])).stderr).toContain(
      "keeps the image of its automatic",
    );
    expect(await deployed(web)).toEqual([2, second]);

    await web.oc("rollout", "undo", "dc/web");
    const third = await web.push("latest", "v3");
    expect([await web.rolledOut(), await deployed(web)]).toEqual(["web-3", [3, web.image]]);
    await web.oc("rollout", "latest", "dc/web");
    expect([await web.rolledOut(), await deployed(web)]).toEqual(["web-4", [4, third]]);

    const fourth = await web.push("latest", "v4");
    await web.oc("set", "triggers", "dc/web", "--auto");
    expect([await web.rolledOut(), await deployed(web)]).toEqual(["web-5", [5, fourth]]);
  });

  test("a deleted tag is reported, and its image stays held and usable", async ({ web, expect }) => {
    await web.deploy({ ...following(web, "web:latest"), replicas: 0 });
    await web.oc("tag", "-d", "web:latest");
    await web.awaitCondition("TagDeleted");
    expect(await shared.berth("holds", "-n", web.name)).toContain(`DeploymentConfig ${web.name}/web`);
    await web.oc("rollout", "latest", "dc/web");
    expect([await web.rolledOut(), await deployed(web)]).toEqual(["web-2", [2, web.image]]);
  });

  test("no trigger gives an image that the project may not pull, until it may", async ({ web, other, expect }) => {
    const { Deployment } = dormantWorkloads(web.template());
    await web.apply(web.manifest(following(web, "web:latest", other.name)));
    await web.apply({ kind: "Deployment", metadata: { name: "web" }, ...Deployment });
    await web.oc("set", "triggers", "deployment/web", `--from-image=${other.name}/web:latest`, "-c", "web");
    expect((await web.awaitCondition("PullDenied")).message).toContain(`may not pull ${other.name}/web:latest`);
    await web.awaitEvent("PullDenied");
    // As if it had expired.
    await web.oc("delete", "events", "--field-selector=reason=PullDenied", "--wait=false");
    await web.awaitEvent("PullDenied");
    const { findings } = JSON.parse(await shared.berth("why", "deployment/web", "-n", web.name, "-o", "json"));
    expect(findings).toMatchObject([{ cause: "auth-failed", fix: expect.stringContaining("system:image-puller") }]);
    expect((await web.try(["rollout", "latest", "dc/web"])).stderr).toContain("may not pull");
    expect(await deployed(web)).toEqual([0, " "]);
    await awaitImage(web, "Deployment", web.image);

    await other.oc("policy", "add-role-to-group", "system:image-puller", `system:serviceaccounts:${web.name}`);
    expect([await web.rolledOut(), await deployed(web)]).toEqual(["web-1", [1, other.image]]);
    await awaitImage(web, "Deployment", other.image);
    await eventually(() => web.events("PullDenied")).toEqual([]);
  });

  test("applying a Deployment again keeps its image and its revision", async ({ web, expect }) => {
    const from = { kind: "ImageStreamTag", name: "web:latest" };
    const triggers = JSON.stringify([{ from, fieldPath: "spec.template.spec.containers[0].image" }]);
    const metadata = { name: "web", annotations: { "image.openshift.io/triggers": triggers } };
    const manifest = { kind: "Deployment", metadata, ...dormantWorkloads(web.template({ image: " " })).Deployment };
    const generation = () => web.oc("get", "deployment/web", "-o", "jsonpath={.metadata.generation}");
    await web.apply(manifest);
    await awaitImage(web, "Deployment", web.image);
    await web.oc("rollout", "status", "deployment/web");
    const before = await generation();
    await web.apply(manifest);
    expect(await generation()).toBe(before);
  });

  test("Deployments, StatefulSets, DaemonSets and CronJobs follow a tag", async ({ web, expect }) => {
    const workloads = Object.entries(dormantWorkloads(web.template({ image: "unset" })));
    for (const [kind, workload] of workloads) {
      await web.apply({ kind, metadata: { name: "web" }, ...workload });
      await web.oc("set", "triggers", `${kind}/web`, "--from-image=web:latest", "-c", "web");
      await awaitImage(web, kind, web.image);
    }
    const next = await web.push("latest", "v2");
    for (const [kind] of workloads) await awaitImage(web, kind, next);

    await web.oc("annotate", "deployment/web", "--overwrite", 'image.openshift.io/triggers=[{"from":{}}]');
    expect(await web.awaitEvent("InvalidTrigger")).toContain("[0].from.kind");
  });
});
