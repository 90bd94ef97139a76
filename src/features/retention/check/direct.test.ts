import { describe, expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { causesOf, MockCluster, pod, pullSecret, workload } from "./testing/mock-cluster.ts";
import { registryWith, requirePassword, withTls } from "./testing/registries.ts";

const deployment = (...rest) => workload("Deployment", ...rest);

describe("registries", () => {
  test("one on loopback is asked over plain HTTP, and one inside the cluster is not asked", async () => {
    const [cluster, { mock }] = [await MockCluster.start(), await registryWith("app:v1")];
    cluster.add(
      deployment("shop/fine", `${mock.host}/app:v1`),
      deployment("shop/lost-tag", `localhost:${mock.port}/app:v2`),
      workload("CronJob", "shop/lost-digest", `${mock.host}/app@${digestOf("lost")}`),
      deployment("shop/inside", `registry.tools.svc:${mock.port}/app:v1`),
    );
    const report = await cluster.check();
    expect(report).toMatchObject({ ok: false, checked: 4, unseen: [] });
    expect(causesOf(report.problems)).toEqual({ "lost-tag": "tag-not-found", "lost-digest": "digest-not-found" });
    expect(causesOf(report.warnings)).toEqual({ inside: "not-checked" });
  });

  test("one that cannot be verified is asked, but gets no password", async () => {
    const [cluster, { mock }] = [await MockCluster.start(), await registryWith("open:v1", "closed:v1")];
    const seen = [];
    mock.intercept = (request, response) =>
      request.url.includes("closed") && requirePassword("s3cret", seen)(request, response);
    const hosts = [mock.host, `plain.example.test:${mock.port}`, (await withTls(mock, "tls.example.test")).host];
    for (const [n, host] of hosts.entries()) {
      cluster.add(pullSecret(`shop/login${n}`, host, "s3cret"));
      for (const name of ["open", "closed", "lost"])
        cluster.add(deployment(`shop/${name}${n}`, `${host}/${name}:v1`, `login${n}`));
    }
    const { problems, warnings, unseen } = await cluster.check();
    expect(causesOf(problems)).toEqual({ lost0: "tag-not-found", lost1: "tag-not-found", lost2: "tag-not-found" });
    expect(causesOf(warnings)).toEqual({ closed0: "not-checked", closed1: "not-checked", closed2: "not-checked" });
    expect(unseen).toEqual([expect.stringContaining(hosts[1]), expect.stringContaining(hosts[2])]);
    expect(seen).toEqual([]);
  });

  test("a short name means Docker Hub, unless a node's search found it elsewhere", async () => {
    const [cluster, { mock, digests }] = [await MockCluster.start(), await registryWith("team/app:v1")];
    const imageID = `${mock.host}/team/app@${digests[0]}`;
    cluster.add(
      pod("shop/searched-1", "team/app:v1", { imageID, containerID: "cri-o://1" }),
      deployment("shop/searched", "team/app:v1"),
      deployment("shop/hub", "nginx"),
    );
    expect((await cluster.check()).problems).toMatchObject([
      { image: "nginx", summary: expect.stringContaining("no address for registry-1.docker.io") },
    ]);
  });

  test("5,000 workloads of one image cost one pull, and the progress counts images", async () => {
    const [cluster, { mock }] = [await MockCluster.start(), await registryWith("app:v1", "app:v2")];
    for (let n = 0; n < 5000; n++) cluster.add(deployment(`team${n % 20}/app${n}`, `${mock.host}/app:v1`));
    cluster.add(deployment("shop/other", `${mock.host}/app:v2`));
    const done = [];
    const report = await cluster.check({ onProgress: (now) => done.push(`${now.done}/${now.total}`) });
    expect(report).toMatchObject({ ok: true, checked: 2 });
    expect(done).toEqual(["0/2", "1/2", "2/2"]);
    expect(mock.requests.filter((path) => path.includes("/manifests/"))).toHaveLength(2);
    expect(cluster.requests.length).toBeLessThan(100);
  });

  test("one that throttles is soon left alone, and the others are still checked", async () => {
    const [cluster, busy, fine] = [await MockCluster.start(), await registryWith(), await registryWith("app:v1")];
    busy.mock.intercept = (_, response) => response.writeHead(429, { "retry-after": "3600" }).end();
    for (let n = 0; n < 200; n++) cluster.add(deployment(`shop/app${n}`, `${busy.mock.host}/app:v${n}`));
    cluster.add(deployment("shop/fine", `${fine.mock.host}/app:v1`));
    const { problems } = await cluster.check();
    expect(problems.map(({ cause }) => cause)).toEqual(Array(200).fill("rate-limited"));
    expect(busy.mock.requests.length).toBeLessThan(15);
  });
});

describe("an image that wants a login which no secret has", () => {
  async function start() {
    const [cluster, { mock }] = [await MockCluster.start(), await registryWith("app:v1", "app:v2")];
    mock.intercept = requirePassword("s3cret");
    return { cluster, host: mock.host, image: `${mock.host}/app:v1` };
  }

  test("is a warning for all who name it in a namespace where a pod has started it", async () => {
    const { cluster, host, image } = await start();
    cluster.add(
      pod("shop/web-1", image),
      deployment("shop/web", image),
      {
        ...pod("jobs/done", image),
        status: { phase: "Succeeded", containerStatuses: [{ name: "main", imageID: "1" }] },
      },
      workload("CronJob", "jobs/nightly", image),
    );
    const warned = { "web-1": "node-credentials", web: "node-credentials", nightly: "node-credentials" };
    const report = await cluster.check();
    expect([report.ok, causesOf(report.warnings)]).toEqual([true, warned]);

    cluster.add(
      pod("shop/on-a-new-node", image, { state: { waiting: { reason: "ImagePullBackOff" } } }),
      pod("shop/secret-deleted", image, {}, "gone"),
      deployment("shop/never-ran", `${host}/app:v2`),
      deployment("other/elsewhere", image),
    );
    expect(causesOf((await cluster.check()).problems)).toEqual({
      "on-a-new-node": "auth-failed",
      "secret-deleted": "pull-secret-missing",
      "never-ran": "auth-failed",
      elsewhere: "auth-failed",
    });
  });

  test("is a problem if the pod that runs it had a secret", async () => {
    const { cluster, host, image } = await start();
    cluster.add(pullSecret("shop/login", host, "s3cret"), pod("shop/web-1", image, {}, "login"));
    cluster.add(deployment("shop/forgot", image));
    expect(causesOf((await cluster.check()).problems)).toEqual({ forgot: "auth-failed" });
  });

  test("is not judged by one who may not read secrets", async () => {
    const { cluster, image } = await start();
    cluster.add(deployment("shop/web", image, "login"));
    cluster.refusal = ({ resource }) => resource === "secrets" && 403;
    expect(await cluster.check()).toMatchObject({
      ok: true,
      warnings: [{ cause: "not-checked" }],
      unseen: ["secrets that workloads name (forbidden)"],
    });
  });
});

describe("a user with few rights", () => {
  async function start(make, ...permitted) {
    const [cluster, { mock }] = [await MockCluster.start(make), await registryWith()];
    for (const name of ["shop", "blog", "bank"]) cluster.add(deployment(`${name}/${name}`, `${mock.host}/lost`));
    cluster.add(...permitted.map((name) => ({ kind: "Project", metadata: { name } })));
    cluster.refusal = ({ resource, namespace }) => resource !== "projects" && !permitted.includes(namespace) && 403;
    return cluster;
  }

  test("checks the context's namespace, and is told what was left out", async () => {
    const { problems, unseen } = await (await start("Kubernetes", "shop")).check({ homeNamespace: "shop" });
    expect(Object.keys(causesOf(problems))).toEqual(["shop"]);
    expect(unseen).toEqual([
      "nodes (forbidden)",
      expect.stringMatching(/deployments.apps.* outside shop \(forbidden\)/),
    ]);
  });

  test("checks each of their projects on OpenShift", async () => {
    const { problems } = await (await start("OpenShift 4", "shop", "blog")).check();
    expect(Object.keys(causesOf(problems))).toEqual(["blog", "shop"]);
  });

  test("gets an error, not a pass, for seeing nothing", async () => {
    const cluster = await start("Kubernetes", "shop");
    await expect(cluster.check()).rejects.toThrow("may list no workloads in default");
    await expect(cluster.check({ namespace: "bank" })).rejects.toThrow("may list no workloads in bank");
    cluster.refusal = () => undefined;
    await expect(cluster.check({ namespace: "shpo" })).rejects.toThrow("there is no namespace shpo");
  });
});

test("a list that fails keeps the check from passing", async () => {
  const cluster = await MockCluster.start("OpenShift 4");
  cluster.refusal = ({ resource }) => resource === "deploymentconfigs" && 503;
  expect(await cluster.check()).toMatchObject({
    ok: false,
    problems: [],
    unseen: ["cannot list deploymentconfigs.apps.openshift.io: it answered 503"],
  });
});
