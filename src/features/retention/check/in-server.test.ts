import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { formatKubeconfig } from "#core/kube/kubeconfig";
import { untilAborted } from "#core/support/wait";
import { grant } from "#features/users/client";
import { TestServer } from "#server/testing/test-server";
import { ask } from "../client.ts";
import { ImageChecks } from "./schemas.ts";
import { causesOf, MockCluster, pod, pullSecret, workload } from "./testing/mock-cluster.ts";
import { registryWith } from "./testing/registries.ts";

const CENTRAL = "central.example.test";

async function serve(east, more = {}) {
  const folder = await mkdtemp(join(tmpdir(), "berth-check-"));
  const kubeconfig = join(folder, "kubeconfig");
  await writeFile(kubeconfig, formatKubeconfig({ server: east.url }));
  const config = { registry: { aliases: [CENTRAL] }, clusters: [{ name: "east", kubeconfig }], ...more };
  const server = await TestServer.start({ config: JSON.stringify(config) });
  onTestFinished(() => Promise.all([server.destroy(), rm(folder, { recursive: true })]));
  await server.newProject("shop");
  return server;
}

test("a further cluster is checked with its own secrets, for those who may see it", async () => {
  const [east, { mock }] = [await MockCluster.start("OpenShift 4"), await registryWith()];
  const server = await serve(east, { registries: { [mock.host]: { insecure: true } } });
  await server.push("shop/app:v1", "layer");
  east.add(
    pullSecret("shop/login", CENTRAL, server.token),
    workload("Deployment", "shop/fine", `${CENTRAL}/shop/app:v1`, "login"),
    workload("Deployment", "shop/lost", `${CENTRAL}/shop/app:v2`, "login"),
    workload("Deployment", "shop/no-login", `${CENTRAL}/shop/app:v1`),
    workload("Deployment", "shop/outside", `${mock.host}/app:v1`),
    workload("Deployment", "shop/its-own-registry", `${INTERNAL_REGISTRY}/shop/app:v1`),
    pod("edge/by-its-node", `${CENTRAL}/shop/app:v1`),
    pod("edge/by-its-node-but-lost", `${CENTRAL}/shop/app:v3`),
  );
  const { problems, warnings } = await ask(server.kube, ImageChecks, {});
  expect(causesOf(problems)).toEqual({
    lost: "tag-not-found",
    "no-login": "auth-failed",
    outside: "tag-not-found",
    "its-own-registry": "repository-not-found-or-denied",
    "by-its-node-but-lost": "tag-not-found",
  });
  expect(warnings).toMatchObject([{ cause: "node-credentials", usedBy: [{ cluster: "east", name: "by-its-node" }] }]);

  const owner = await server.newUser();
  await grant(server.kube, { kind: "User", name: owner.name, role: "admin", project: "shop" });
  expect(await ask(owner.kube, ImageChecks, { namespace: "shop" })).toMatchObject({ ok: true, checked: 0 });
  await expect(ask(owner.kube, ImageChecks, {})).rejects.toThrow("forbidden");
});

test("a public image is a problem for a pod whose login is refused, since a node does not try without it", async () => {
  const [east, { mock }] = [await MockCluster.start(), await registryWith("app:v1")];
  mock.intercept = ({ url, headers: { authorization } }, response) => {
    if (url.startsWith("/token")) response.writeHead(authorization ? 401 : 200).end('{"token":"for-anyone"}');
    else if (!authorization) response.writeHead(401, { "www-authenticate": 'Bearer realm="/token"' }).end();
  };
  const server = await serve(east, { registries: { [mock.host]: { insecure: true } } });
  east.add(
    pullSecret("shop/login", mock.host, "expired"),
    workload("Deployment", "shop/expired", `${mock.host}/app:v1`, "login"),
    workload("Deployment", "shop/anonymous", `${mock.host}/app:v1`),
  );
  expect(causesOf((await ask(server.kube, ImageChecks, {})).problems)).toEqual({ expired: "auth-failed" });
});

test("what cannot be read of a further cluster fails the check, unless it is ignored", async () => {
  const east = await MockCluster.start("OpenShift 4");
  east.refusal = ({ resource }) => resource === "imagestreams" && 503;
  const unseen = ["cluster east: cannot list imagestreams.image.openshift.io: it answered 503"];
  expect(await ask((await serve(east)).kube, ImageChecks, {})).toMatchObject({ ok: false, unseen });
  const lenient = await serve(east, { retention: { ignore: ["cluster/east"] } });
  expect(await ask(lenient.kube, ImageChecks, {})).toMatchObject({ ok: true, unseen });
});

test("a caller who asks for it is told how far a slow check is", async () => {
  const [east, { mock }] = [await MockCluster.start(), await registryWith("slow:v1")];
  const server = await serve(east, { registries: { [mock.host]: { insecure: true } } });
  east.add(...["slow:v1", "INVALID"].map((name, n) => workload("Deployment", `shop/app${n}`, `${mock.host}/${name}`)));
  const handle = mock.handle.bind(mock);
  const halfway = new AbortController();
  mock.handle = (...exchange) => untilAborted(halfway.signal).then(() => handle(...exchange));
  const onPending = ({ progress }) => progress.done === 1 && progress.total === 2 && halfway.abort();
  expect(await ask(server.kube, ImageChecks, { progress: true }, onPending)).toMatchObject({ checked: 2 });
});
