import { afterAll, beforeAll, expect, test } from "vitest";
import { ask } from "#features/retention/client";
import { parseConfig } from "#runtime/config/config";
import { TestServer } from "#server/testing/test-server";
import { ImageStreams } from "#services/streams/schemas";
import { NameReviews } from "./schema.ts";

let server: TestServer;
let digest: string;

beforeAll(async () => {
  server = await TestServer.start({
    config: 'shortNames: {aliases: {base: "docker-registry.default.svc:5000/tools/base"}}',
  });
  await Promise.all(["shop", "tools"].map((name) => server.newProject(name)));
  digest = await server.push("shop/app:v1", "app");
  await server.push("tools/base:secret-tag", "base");
});
afterAll(() => server.destroy());

const resolve = (name: string, kube = server.kube, namespace = "shop") =>
  ask(kube, NameReviews, { name, namespace, serviceAccount: "default", forget: false });

test("a stream resolves names once its lookup policy says so, and then for every tag", async () => {
  expect((await resolve("app:v1")).image).toBe("app:v1");
  await server.kube.patch(
    ImageStreams,
    { namespace: "shop", name: "app" },
    { spec: { lookupPolicy: { local: true } } },
  );
  expect((await resolve("app:v1")).image).toBe(`${server.host}/shop/app@${digest}`);
  expect((await resolve(`app@${digest}`)).image).toBe(`${server.host}/shop/app@${digest}`);
  expect((await resolve("app:v2")).problem).toBe("the image stream app has no tag v2. The nearest tags are: v1");
});

test("an alias for Berth's registry gives a digest, and tells nothing to someone who may not pull", async () => {
  expect((await resolve("base:secret-tag")).image).toMatch(/\/tools\/base@sha256:/);
  expect((await resolve("base:v2")).problem).toContain("secret-tag");

  const { kube } = await server.newUser();
  await expect(resolve("base:v2", kube)).rejects.toThrow("forbidden");
  await kube.request("POST", "/apis/project.openshift.io/v1/projectrequests", { body: { metadata: { name: "own" } } });
  const [absent, present] = await Promise.all(["base:v2", "base:secret-tag"].map((name) => resolve(name, kube, "own")));
  expect(absent).toMatchObject({ missing: false, problem: expect.stringContaining("no right to pull tools/base") });
  expect(present?.problem).toBe(absent?.problem);
});

test("a registry that the configuration does not name is not asked, and bad input is named", async () => {
  expect((await resolve("127.0.0.1:1/a/b")).steps).toMatchObject([{ outcome: "skipped" }]);
  await expect(resolve("A B")).rejects.toThrow("is not an image reference");
  await expect(resolve("app", server.kube, "nowhere")).rejects.toThrow('"nowhere" not found');
});

test.each([
  ["shortNames: {search: [registry]}", "expected a host with a dot or a port"],
  ["shortNames: {search: ['https://quay.io']}", "with no scheme or path"],
  ["shortNames: {aliases: {app: team/app}}", "it has no registry"],
  ["shortNames: {aliases: {app: 'quay.io/app:v1'}}", "an alias is for a whole repository"],
  ["shortNames: {aliases: {quay.io/app: quay.io/other}}", "is not a short name"],
  ["images: {missing: ignore}", "images.missing"],
])("the configuration %s is refused", (text, complaint) => {
  expect(() => parseConfig(text, "berth.yaml")).toThrow(complaint);
});
