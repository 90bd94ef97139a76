import type { Deployment } from "kubernetes-types/apps/v1.js";
import type { Pod } from "kubernetes-types/core/v1.js";
import { describe, expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Pods } from "#core/kinds/kubernetes";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { ProjectAdmin } from "../support/project-admin.ts";
import { shared } from "../support/shared.ts";
import { pushWebImage } from "../support/web-app.ts";

const labels = { app: "web" };

/** No scheduler takes its pods. */
function templateOf(image: string) {
  return { metadata: { labels }, spec: { schedulerName: "none", containers: [{ name: "web", image }] } };
}

function deploymentOf(image: string, replicas = 0): Deployment {
  const spec = { replicas, selector: { matchLabels: labels }, template: templateOf(image) };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec };
}

async function imagesOfPods({ project }: ProjectAdmin): Promise<(string | undefined)[]> {
  const { items } = await (await shared.kube()).list(Pods, { namespace: project });
  return items.filter((pod) => !pod.metadata?.deletionTimestamp).map((pod) => pod.spec?.containers[0]?.image);
}

async function tryRun(team: ProjectAdmin, image: string): Promise<string | undefined> {
  const pod: Pod = JSON.parse(await team.oc("run", "trial", `--image=${image}`, "--dry-run=server", "-o", "json"));
  return pod.spec?.containers[0]?.image;
}

describe.skipIf(NO_CLUSTER).concurrent("image names", () => {
  test("oc run takes the registry's published address", async ({ onTestFinished }) => {
    const team = await ProjectAdmin.create(shared, "published", onTestFinished);
    await pushWebImage(shared, `${team.project}/app:v1`, "hello");
    await team.oc("run", "app", `--image=${await shared.registry()}/${team.project}/app:v1`);
    expect(await imagesOfPods(team)).toEqual([`${INTERNAL_REGISTRY}/${team.project}/app:v1`]);
    await team.oc("wait", "pod/app", "--for=condition=Ready", "--timeout=120s");
  });

  test("oc set image-lookup on a stream gives its names their digests, for good", async ({ onTestFinished }) => {
    const team = await ProjectAdmin.create(shared, "lookup", onTestFinished);
    const pinned = `${INTERNAL_REGISTRY}/${team.project}/app@${await pushWebImage(shared, `${team.project}/app:v1`, "")}`;
    expect(await tryRun(team, "app:v1")).toBe("app:v1");
    // Made first, so that it keeps the short name.
    await team.create(deploymentOf("app:v1"));
    await team.oc("set", "image-lookup", "app");
    await team.oc("scale", "deployment/web", "--replicas=1");
    await eventually(() => imagesOfPods(team)).toEqual([pinned]);
    expect(await team.refusal("run", "typo", "--image=app:v2")).toContain("no tag v2. The nearest tags are: v1");
    expect(JSON.parse(await shared.berth("resolve", "app:v1", "-n", team.project, "-o", "json")).image).toBe(pinned);
    expect(JSON.parse(await shared.berth("check", "-n", team.project, "-o", "json")).problems).toEqual([]);

    // The workload holds the tag, and the name does not fall to Docker Hub.
    await team.oc("scale", "deployment/web", "--replicas=0");
    await eventually(() => imagesOfPods(team)).toEqual([]);
    await team.oc("delete", "imagestream", "app");
    await team.oc("scale", "deployment/web", "--replicas=1");
    await eventually(() => imagesOfPods(team)).toEqual([pinned]);
  });

  test("a stream's digest is written into the templates of Jobs and replica sets", async ({ onTestFinished }) => {
    const team = await ProjectAdmin.create(shared, "templates", onTestFinished);
    const push = async (text: string) =>
      `${INTERNAL_REGISTRY}/${team.project}/app@${await pushWebImage(shared, `${team.project}/app:v1`, text)}`;
    const imagesOf = async (kind: string) =>
      (await team.oc("get", kind, "-o", "jsonpath={..spec.template.spec.containers[0].image}")).split(" ").sort();
    const tryJob = (image: string) =>
      team.oc("create", "job", "once", `--image=${image}`, "--dry-run=server", "-o", "jsonpath={..image}");
    const first = await push("one");
    await team.oc("set", "image-lookup", "app");
    expect([await tryJob("app:v1"), await tryJob("app:v2"), await tryJob("db")]).toEqual([first, "app:v2", "db"]);

    await team.apply(deploymentOf("app:v1"));
    await eventually(() => imagesOf("replicasets")).toEqual([first]);
    const second = await push("two");
    await team.apply(deploymentOf("app:v1"));
    await eventually(() => imagesOf("replicasets")).toEqual([first, second].sort());

    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "app:v1" }] } };
    const job = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "once" }, spec: { suspend: true, template } };
    await team.apply(job);
    await push("three");
    await team.apply(job);
    expect(await imagesOf("jobs")).toEqual([second]);
  });

  test("oc set image-lookup on a workload makes any stream resolve its names", async ({ onTestFinished }) => {
    const team = await ProjectAdmin.create(shared, "forced", onTestFinished);
    const digest = await pushWebImage(shared, `${team.project}/app`, "");
    await team.create(deploymentOf("app"));
    await team.oc("set", "image-lookup", "deployment/web");
    await team.oc("scale", "deployment/web", "--replicas=1");
    await eventually(() => imagesOfPods(team)).toEqual([`${INTERNAL_REGISTRY}/${team.project}/app@${digest}`]);
  });

  test("oc apply warns of a missing tag, with the tags that the caller may see", async ({ onTestFinished }) => {
    const team = await ProjectAdmin.create(shared, "typo", onTestFinished);
    const stranger = await ProjectAdmin.create(shared, "stranger", onTestFinished);
    await pushWebImage(shared, `${team.project}/app:v1.2.3`, "");
    const repository = `${INTERNAL_REGISTRY}/${team.project}/app`;
    const image = `${repository}:v1.2.4`;
    const warning = `Warning: the image of "web" does not exist: ${repository} has no tag v1.2.4. The nearest tags are: v1.2.3\n`;
    const config = { apiVersion: "apps.openshift.io/v1", kind: "DeploymentConfig", metadata: { name: "web" } };
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "web" }, spec: templateOf(image).spec };

    for (const workload of [deploymentOf(image), { ...config, spec: { template: templateOf(image) } }, pod]) {
      expect(await team.apply(workload)).toMatchObject({ code: 0, stderr: warning });
    }
    expect(await stranger.apply(deploymentOf(image))).toMatchObject({ code: 0, stderr: "" });
    expect(await team.apply(deploymentOf(`${repository}:v1.2.3`))).toMatchObject({ code: 0, stderr: "" });
  });
});
