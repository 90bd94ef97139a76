import { describe, expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { TRIGGERS_ANNOTATION } from "#core/kinds/workloads";
import { causesOf, MockCluster, pod, pullSecret, workload } from "./testing/mock-cluster.ts";
import { registryWith, requirePassword, withTls } from "./testing/registries.ts";

const [current, previous, pruned] = ["current", "previous", "pruned"].map((name) => digestOf(name));

describe.each([
  ["OpenShift 3.11", "docker-registry.default.svc:5000", "docker-pullable://"],
  ["OpenShift 3.11", "172.30.1.1:5000", "docker-pullable://"],
  ["OpenShift 4", INTERNAL_REGISTRY, ""],
])("%s, with its registry at %s", (make, registry, idPrefix) => {
  const app = `${registry}/shop/app`;

  /** A tag with no history is one whose import failed. */
  async function start(history = { latest: [current, previous], failed: null }, route = undefined, spec = {}) {
    const cluster = await MockCluster.start(make);
    const tags = Object.entries(history).map(([tag, digests]) => ({
      tag,
      items: digests?.map((image) => ({ image, dockerImageReference: `${app}@${image}`, generation: 1 })) ?? null,
    }));
    const status = { dockerImageRepository: app, publicDockerImageRepository: route && `${route}/shop/app`, tags };
    cluster.add({ kind: "ImageStream", metadata: { namespace: "shop", name: "app" }, spec, status });
    return cluster;
  }

  function config(key, image, from) {
    const object = workload("DeploymentConfig", key, image);
    const imageChangeParams = { automatic: true, containerNames: ["main"], from: { kind: "ImageStreamTag", ...from } };
    object.spec.triggers = [{ type: "ConfigChange" }, { type: "ImageChange", imageChangeParams }];
    return object;
  }

  test("pruned-in-use: the tag has vanished, and the digest that prod runs was pruned", async () => {
    const cluster = await start();
    cluster.add(
      config("prod/web", `${app}@${pruned}`, { namespace: "shop", name: "app:prod" }),
      pod("prod/web-7-x", `${app}@${pruned}`, { imageID: `${idPrefix}${app}@${pruned}` }),
      config("prod/fine", `${app}@${previous}`, { namespace: "shop", name: "app:latest" }),
    );
    expect(await cluster.check()).toMatchObject({
      ok: false,
      problems: [
        { image: `${app}@${pruned}`, cause: "digest-not-found", usedBy: [{ name: "web" }, { name: "web-7-x" }] },
        { image: "shop/app:prod", cause: "trigger-tag-not-found", usedBy: [{ namespace: "prod", name: "web" }] },
      ],
      warnings: [],
      unseen: [expect.stringContaining("it has no route")],
    });
  });

  test("an image needs its stream, a place in a tag's history and its Image", async () => {
    const cluster = await start();
    cluster.deletedImages.add(previous);
    cluster.children.set(current, [digestOf("amd64")]);
    cluster.add(
      workload("CronJob", "shop/no-image", `${app}@${previous}`),
      workload("Deployment", "shop/no-tag", `${app}:failed`),
      workload("Deployment", "shop/no-stream", `${app}-gone`),
      pod("shop/of-an-index", app, { imageID: `${idPrefix}${app}@${digestOf("amd64")}` }),
      pod("shop/tag-moved-on", app, { imageID: `${idPrefix}${app}@${pruned}` }),
    );
    const { problems, warnings } = await cluster.check();
    expect(causesOf(problems)).toEqual({
      "no-image": "digest-not-found",
      "no-tag": "tag-not-found",
      "no-stream": "repository-not-found-or-denied",
    });
    expect(warnings).toMatchObject([{ summary: expect.stringContaining(pruned), usedBy: [{ name: "tag-moved-on" }] }]);
  });

  test("a lost tag is a problem for a trigger that rolls out, and a warning for a paused one or a build's", async () => {
    const cluster = await start();
    const from = { kind: "ImageStreamTag", name: "app:failed" };
    const annotated = (name, from, paused) => {
      const object = workload("Deployment", `shop/${name}`, `${app}@${current}`);
      const fieldPath = 'spec.template.spec.containers[?(@.name=="main")].image';
      object.metadata.annotations = { [TRIGGERS_ANNOTATION]: JSON.stringify([{ from, fieldPath, paused }]) };
      return object;
    };
    const spec = {
      strategy: { sourceStrategy: { from: { ...from, name: "ruby:3" } } },
      triggers: [{ type: "ImageChange", imageChange: {} }],
    };
    cluster.add(annotated("active", from, false), config("shop/new", "placeholder", { name: "unbuilt:latest" }));
    cluster.add({ kind: "BuildConfig", metadata: { namespace: "shop", name: "build" }, spec });
    cluster.add(annotated("paused", { ...from, name: "app:old" }, true));
    const { problems, warnings } = await cluster.check();
    const cause = "trigger-tag-not-found";
    expect(problems).toHaveLength(2);
    expect(causesOf(problems)).toEqual({ active: cause, new: cause });
    expect(causesOf(warnings)).toEqual({ paused: cause, build: cause });
  });

  test("a short name is the stream's where that has a local lookup policy", async () => {
    const cluster = await start(undefined, undefined, { lookupPolicy: { local: true } });
    cluster.deletedImages.add(current);
    cluster.add(workload("Deployment", "shop/web", "app"));
    expect(causesOf((await cluster.check()).problems)).toEqual({ web: "digest-not-found" });
  });

  test("a stream of another project is read by name, and is a warning if it may not be", async () => {
    const cluster = await start();
    cluster.add(config("prod/web", `${INTERNAL_REGISTRY}/shop/app@${pruned}`, { namespace: "shop", name: "app" }));
    expect(causesOf((await cluster.check({ namespace: "prod" })).problems)).toEqual({ web: "digest-not-found" });
    cluster.refusal = ({ namespace }) => namespace === "shop" && 403;
    const { ok, warnings } = await cluster.check({ namespace: "prod" });
    expect([ok, ...warnings.map(({ cause }) => cause)]).toEqual([true, "not-checked", "not-checked"]);
  });

  test("its route shows lost layers and missing rights, and gets a password only if it is verified", async () => {
    const { mock, digests } = await registryWith("shop/app:whole", "shop/app:damaged");
    const { host, ca } = await withTls(mock, "default-route-openshift-image-registry.apps.example.test");
    const cluster = await start({ whole: [digests[0]], damaged: [digests[1]] }, host);
    const [layer] = JSON.parse(mock.content.get("/v2/shop/app/manifests/damaged")).layers;
    mock.content.delete(`/v2/shop/app/blobs/${layer.digest}`);
    const seen = [];
    mock.intercept = requirePassword("shop-token", seen);
    for (const namespace of ["shop", "prod"]) {
      const imagePullSecrets = [{ name: "default-dockercfg-x" }];
      cluster.add({ kind: "ServiceAccount", metadata: { namespace, name: "default" }, imagePullSecrets });
      cluster.add(pullSecret(`${namespace}/default-dockercfg-x`, registry, `${namespace}-token`));
    }
    cluster.add(
      workload("Deployment", "shop/whole", `${app}:whole`),
      workload("Deployment", "shop/damaged", `${app}:damaged`),
      workload("Deployment", "prod/no-role", `${app}:whole`),
    );

    expect(await cluster.check()).toMatchObject({ ok: true, unseen: [expect.stringContaining("certificate")] });
    expect(seen).toEqual([]);
    const report = await cluster.check({ routeCa: ca });
    expect(causesOf(report.problems)).toEqual({ damaged: "blob-not-found", "no-role": "auth-failed" });
    expect(report.unseen).toEqual([]);
    expect(JSON.stringify(report)).toContain("refused Basic ***");
  });
});

test("with no registry in the cluster, a stream's repository is not taken for it", async () => {
  const [cluster, { mock }] = [await MockCluster.start("OpenShift 4"), await registryWith("shop/app:v1")];
  const repository = { dockerImageRepository: `${mock.host}/shop/app` };
  cluster.add({
    kind: "ImageStream",
    metadata: { namespace: "shop", name: "app" },
    spec: repository,
    status: repository,
  });
  cluster.add(workload("Deployment", "shop/web", `${mock.host}/shop/app:v1`));
  expect(await cluster.check()).toMatchObject({ ok: true, checked: 1, unseen: [] });
});
