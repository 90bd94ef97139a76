import { expect, onTestFinished, test } from "vitest";
import { Projects } from "#features/projects/schemas";
import { ImageStreams } from "#services/streams/schemas";
import { GROUPS } from "./features.ts";
import { TestServer } from "./testing/test-server.ts";

async function start(options = {}) {
  const server = await TestServer.start(options);
  onTestFinished(() => server.destroy());
  return server;
}

test("images, objects and credentials outlast a restart", async () => {
  const first = await TestServer.start();
  const project = await first.newProject();
  const digest = await first.push(`${project}/app`, "content");
  const { metadata } = await first.kube.get(ImageStreams, { namespace: project, name: "app" });
  await first.stop();

  const second = await start({ data: first.data });
  expect([second.token, second.ca]).toEqual([first.token, first.ca]);
  expect((await second.kube.get(ImageStreams, { namespace: project, name: "app" })).metadata).toEqual(metadata);
  expect((await second.fetch(`/v2/${project}/app/manifests/latest`)).headers.get("docker-content-digest")).toBe(digest);
});

test("a second server is refused the data directory", async () => {
  const { data } = await start();
  await expect(TestServer.start({ data })).rejects.toThrow("a server already runs from");
});

test("a new project of an old name inherits nothing", async () => {
  const server = await start();
  await server.newProject("reused");
  const digest = await server.push("reused/app", "secret");
  await server.kube.delete(Projects, { name: "reused" });
  await server.newProject("reused");

  expect((await server.kube.list(ImageStreams, { namespace: "reused" })).items).toEqual([]);
  await server.push("reused/app", "public");
  expect((await server.fetch(`/v2/reused/app/manifests/${digest}`)).status).toBe(404);
});

test("each of Berth's own groups that is served is one that gets an APIService", async () => {
  const { groups } = await (await (await start()).fetch("/apis")).json();
  const own = groups.map(({ name }) => name).filter((name) => !name.endsWith(".k8s.io"));
  expect(own).toContain("image.openshift.io");
  expect(GROUPS).toEqual(expect.arrayContaining(own));
});
