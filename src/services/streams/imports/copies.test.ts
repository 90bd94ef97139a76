import { readdir } from "node:fs/promises";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { listWanted, wantCopy } from "#core/images/remote";
import { touchStream } from "#core/images/streams";
import { unpaced } from "#core/support/pace";
import { waitFor } from "#core/support/wait";
import { type OciImage, pushImage } from "#operations/platform/image";
import { openStore, recallStorage } from "#runtime/config/storage";
import { type Interceptor, MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf, TestServer } from "#server/testing/test-server";
import { ImageStreamTags } from "../schemas.ts";
import { LOCAL, TestProject } from "../testing/project.ts";
import { layerOf, publish, publishIndex } from "../testing/upstream.ts";

const upstream = await MockRegistry.start();
const config = `registries: {"${upstream.host}": {insecure: true}}`;
const server = await TestServer.start({ config });
afterAll(() => Promise.all([server.destroy(), upstream.close()]));

let project: TestProject;
let image: OciImage;
let origin: string;
beforeEach(async () => {
  project = await TestProject.create(server);
  [image, origin] = [await imageOf(project.name), `${upstream.host}/${project.name}`];
  upstream.intercept = undefined;
  await publish(upstream, project.name, image);
});

const gone: Interceptor = (_, response) => response.writeHead(404).end();
const withoutLayer: Interceptor = (request, response) =>
  request.url?.endsWith(layerOf(image).digest) && gone(request, response);

test("a Local tag is pulled from here, and outlives its upstream with every platform", async () => {
  const index = await publishIndex(upstream, project.name, { amd64: image, arm64: await imageOf("arm") });
  await project.importTag("app:v", origin, { ...LOCAL, importPolicy: { importMode: "PreserveOriginal" } });
  await project.settled("app:v", index);
  upstream.intercept = gone;
  expect(await project.pull("app", "v")).toBe(index);
  expect((await project.istag("app:v")).image?.dockerImageReference).toBe(
    `${server.host}/${project.name}/app@${index}`,
  );
  expect((await project.status("app:v"))?.items?.[0]?.dockerImageReference).toBe(`${origin}@${index}`);
});

test("a Local tag stays so when it is imported again with no policy of its own", async () => {
  await project.importTag("app:v", origin, LOCAL);
  const next = await publish(upstream, project.name, await imageOf(project.name, "next"));
  await project.importTag("app:v", origin, { referencePolicy: { type: "Source" } });
  expect((await project.istag("app:v")).image?.dockerImageReference).toBe(`${server.host}/${project.name}/app@${next}`);
});

test("a Source tag fetches no layer until it becomes Local", async () => {
  await project.importTag("app:v", origin);
  expect((await project.status("app:v"))?.conditions).toBeUndefined();
  expect(upstream.requests.join()).not.toContain(layerOf(image).digest);

  await server.kube.patch(ImageStreamTags, project.key("app:v"), { tag: LOCAL });
  await project.settled("app:v", image.digest);
  upstream.intercept = gone;
  expect(await project.pull("app", "v")).toBe(image.digest);
});

test("an image that is not copied is pulled through, and then kept", async () => {
  await project.importTag("app:v", origin);
  expect(await project.pull("app", "v")).toBe(image.digest);
  await project.settled("app:v", image.digest);
  upstream.intercept = gone;
  expect(await project.pull("app", "v")).toBe(image.digest);
});

test("a copy that fails says why, and goes on after a restart even if its tag is gone", async () => {
  let own = await TestServer.start({ config });
  onTestFinished(() => own.destroy());
  const before = await TestProject.create(own);
  upstream.intercept = withoutLayer;
  await before.importTag("app:v", origin, LOCAL);
  expect(await before.failed("app:v", "CopyFailed")).toContain("blob unknown");
  await own.kube.delete(ImageStreamTags, before.key("app:v"));
  await own.stop();

  upstream.intercept = undefined;
  own = await TestServer.start({ config, data: own.data });
  const after = new TestProject(own, before.name);
  await waitFor("the copy", async () => (await storedBlobs(own)).includes(layerOf(image).digest.slice(7)));
  await after.map("app:v", image.digest);
  await after.settled("app:v", image.digest);
  upstream.intercept = gone;
  expect(await after.pull("app", image.digest)).toBe(image.digest);
});

test("the list of copies to make is outdated only by writes that concern it", async () => {
  upstream.intercept = withoutLayer;
  await project.importTag("app:v", origin, LOCAL);
  await project.failed("app:v", "CopyFailed");
  const store = await openStore(server.data, await recallStorage(server.data));
  onTestFinished(() => store.close());
  const { wanted, topics } = await listWanted(store.db, unpaced);
  const { repository } = wanted.find(({ digest }) => digest === image.digest);
  const { moment } = store;
  await store.write((tx) => touchStream(tx, repository));
  expect(store.unchanged(topics, moment)).toBe(true);
  await store.write((tx) => wantCopy(tx, repository, image.digest));
  expect(store.unchanged(topics, moment)).toBe(false);
});

test("a Local image that is promoted before its copy ends is copied for its new stream too", async () => {
  const prod = await TestProject.create(server);
  upstream.intercept = withoutLayer;
  await project.importTag("app:v", origin, LOCAL);
  const promoted = await prod.tag("web:v", {
    from: { kind: "ImageStreamImage", namespace: project.name, name: `app@${image.digest}` },
  });
  expect(promoted.image?.dockerImageReference).toBe(`${server.host}/${prod.name}/web@${image.digest}`);
  upstream.intercept = undefined;
  await prod.settled("web:v", image.digest);
  upstream.intercept = gone;
  expect(await prod.pull("web", "v")).toBe(image.digest);
});

test("a Source image that is promoted keeps its outside name", async () => {
  await project.importTag("app:v", origin);
  const promoted = await project.tag("web:v", { from: { kind: "ImageStreamImage", name: `app@${image.digest}` } });
  expect(promoted.image?.dockerImageReference).toBe(`${origin}@${image.digest}`);
});

test("an image can be pushed on top of imported layers, with or without their upstream", async () => {
  for (const [stream, intercept] of [
    ["up", undefined],
    ["down", gone],
  ] as const) {
    await project.importTag(`${stream}:base`, origin);
    upstream.intercept = intercept;
    const derived = await imageOf(project.name, "more");
    await pushImage(server.registry, `${project.name}/${stream}`, "v", derived);
    upstream.intercept = gone;
    expect(await project.pull(stream, "v")).toBe(derived.digest);
    upstream.intercept = undefined;
  }
});

test("wrong bytes from upstream are neither served nor kept", async () => {
  const { digest, size } = layerOf(image);
  upstream.content.set(`/v2/${project.name}/blobs/${digest}`, Buffer.alloc(size));
  await project.importTag("app:v", origin, LOCAL);
  expect(await project.failed("app:v", "CopyFailed")).toContain(`asked for ${digest}`);
  expect((await server.fetch(`/v2/${project.name}/app/blobs/${digest}`)).status).toBe(502);
  expect(await storedBlobs(server)).not.toContain(digest.slice(7));
});

test("an imported or mapped manifest that names another project's blob does not make it readable", async () => {
  const owner = await TestProject.create(server);
  await pushImage(server.registry, `${owner.name}/secret`, "v", image);
  upstream.intercept = withoutLayer;
  await project.importTag("app:v", origin, LOCAL);
  await project.push("mapped:other", "other");
  await project.map("mapped:v", image.digest, origin);
  await project.tag("tagged:v", { from: { kind: "ImageStreamTag", name: "app:v" } });
  await project.failed("app:v", "CopyFailed");

  const { digest } = layerOf(image);
  for (const stream of ["app", "mapped", "tagged"]) {
    const repository = `${project.name}/${stream}`;
    expect((await server.fetch(`/v2/${repository}/blobs/${digest}`)).status).toBe(502);
    expect(await server.registry.hasBlob(repository, digest)).toBe(false);
    const mount = await server.fetch(`/v2/${project.name}/new/blobs/uploads/?mount=${digest}&from=${repository}`, {
      method: "POST",
    });
    expect(mount.status).toBe(202);
  }
  expect(await owner.pull("secret", "v")).toBe(image.digest);
});

async function storedBlobs({ data }: TestServer): Promise<string> {
  return (await readdir(data.path("store", "blobs"), { recursive: true })).join();
}
