import { afterAll, beforeEach, expect, test } from "vitest";
import { NameReviews } from "#features/admission/names/schema";
import { SearchedRegistry } from "#features/admission/names/testing/searched-registry";
import { ask } from "#features/retention/client";
import { imageOf, TestServer } from "#server/testing/test-server";
import { ImageStreams } from "../schemas.ts";
import { dockerImage, SCHEDULED, TestProject } from "../testing/project.ts";
import { publish } from "../testing/upstream.ts";

const [first, second] = [await SearchedRegistry.start(), await SearchedRegistry.start()];
const search = [first.mock.host, second.mock.host];
const server = await TestServer.start({
  config: JSON.stringify({
    imports: { interval: "1s" },
    registries: Object.fromEntries(search.map((host) => [host, { insecure: true }])),
    shortNames: { search, aliases: { tool: `${second.mock.host}/team/other` } },
  }),
});
afterAll(() => Promise.all([server.destroy(), first.mock.close(), second.mock.close()]));
const [real, newer, impostor] = [await imageOf("real"), await imageOf("newer"), await imageOf("impostor")];
await publish(first.mock, "team/base:v1", real);
for (const name of ["team/base:v1", "team/base:v9", "team/other:v1"]) await publish(second.mock, name, impostor);

let project: TestProject;
beforeEach(async () => {
  project = await TestProject.create(server);
  first.fault = undefined;
  second.requests.length = 0;
  return () => server.kube.delete(ImageStreams, project.key("app"));
});

const resolveLocally = (name) =>
  server.kube.patch(ImageStreams, project.key(name), { spec: { lookupPolicy: { local: true } } });

test("the first registry with the repository serves every kind of import, whichever tags it lacks", async () => {
  const { image } = await project.importTag("app:one", "team/base:v1");
  expect(image.dockerImageReference).toBe(`${first.mock.host}/team/base@${real.digest}`);
  expect((await project.importTag("app:nine", "team/base:v9")).status.reason).toBe("NotFound");

  await project.tag("app:tagged", dockerImage("team/base:v1"));
  await project.settled("app:tagged", real.digest);
  await project.tag("app:absent", dockerImage("team/base:v9"));
  await project.failed("app:absent", "NotFound");

  const { repository } = await project.import("app", { repository: dockerImage("team/base") });
  expect(repository.images.map(({ tag }) => tag)).toEqual(["v1"]);
  await expect(project.map("app:mapped", impostor.digest, "team/base")).rejects.toMatchObject({ reason: "Invalid" });
  expect(second.requests).toEqual([]);
});

test("the search moves on only past a registry that has no such repository, and an alias comes first", async () => {
  for (const name of ["team/other:v1", "tool:v1"]) {
    const { image } = await project.importTag("app:v1", name);
    expect(image.dockerImageReference).toBe(`${second.mock.host}/team/other@${impostor.digest}`);
  }
  expect((await project.importTag("app:v1", "team/none")).status.message).toContain("none of the registries");
});

test("an outage of the first registry is waited out", async () => {
  first.fault = "outage";
  await project.tag("app:v1", dockerImage("team/base:v1"));
  await project.failed("app:v1", "ServiceUnavailable");
  first.fault = undefined;
  await project.settled("app:v1", real.digest);
  expect(second.requests).toEqual([]);
});

test("the project remembers the owner, unless the import stores nothing", async () => {
  const spec = { name: "team/base:v1", namespace: project.name, serviceAccount: "default", forget: false };
  const source = async () => (await ask(server.kube, NameReviews, spec)).steps.at(-1).source;
  await project.import("app", { import: false, images: [dockerImage("team/base:v1")] });
  expect(await source()).toBe("search");
  await project.importTag("app:v1", "team/base:v1");
  expect(await source()).toBe("remembered");
});

test("a stream that resolves names serves other streams, and its own schedule still follows the registry", async () => {
  await publish(first.mock, "app:v1", real);
  await project.importTag("app:v1", "app:v1", SCHEDULED);
  await resolveLocally("app");
  await publish(first.mock, "app:v1", newer);
  await project.settled("app:v1", newer.digest);

  const pushed = await project.push("app:own", "own");
  expect((await project.importTag("copy:v1", "app:own")).image.metadata.name).toBe(pushed);
});

test("a short name that a tag only refers to follows the rule too", async () => {
  for (const tag of ["v1", "v9"])
    await project.tag(`app:${tag}`, { ...dockerImage(`team/base:${tag}`), reference: true });
  await resolveLocally("app");
  const resolve = (name) =>
    ask(server.kube, NameReviews, { name, namespace: project.name, serviceAccount: "default", forget: false });
  expect((await resolve("app:v1")).image).toBe(`${first.mock.host}/team/base:v1`);
  expect(await resolve("app:v9")).toMatchObject({ missing: true });
});
