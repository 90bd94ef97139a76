import { afterAll, beforeEach, expect, test } from "vitest";
import { ask } from "#features/retention/client";
import { Restores } from "#features/retention/restore-schema";
import { ImagePrunes, TrashPrunes } from "#features/retention/schemas";
import type { OciImage } from "#operations/platform/image";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf, TestServer } from "#server/testing/test-server";
import { StoreChecks } from "#services/registry/store-check-schema";
import { ImageStreams, ImageStreamTags } from "../schemas.ts";
import { LOCAL, TestProject } from "../testing/project.ts";
import { layerOf, publish } from "../testing/upstream.ts";

const upstream = await MockRegistry.start();
const server = await TestServer.start({ config: `registries: {"${upstream.host}": {insecure: true}}` });
const { kube } = server;
afterAll(() => Promise.all([server.destroy(), upstream.close()]));

let project: TestProject;
let image: OciImage;
let origin: string;
beforeEach(async () => {
  project = await TestProject.create(server);
  [image, origin] = [await imageOf(project.name), `${upstream.host}/${project.name}`];
  await publish(upstream, project.name, image);
});

async function pruneForGood() {
  const spec = { namespace: project.name, confirm: true, keepYoungerThan: "0s" };
  await ask(kube, ImagePrunes, spec);
  return ask(kube, TrashPrunes, spec);
}

test("an image whose blobs are upstream is sound, is kept while tagged, and is then pruned", async () => {
  await project.importTag("app:v", origin);
  expect((await pruneForGood()).pruned).toEqual([]);
  for (let step = await ask(kube, StoreChecks, {}); ; step = await ask(kube, StoreChecks, { from: step.next })) {
    expect(step.problems).toEqual([]);
    if (!step.next) break;
  }

  await kube.delete(ImageStreamTags, project.key("app:v"));
  expect((await pruneForGood()).pruned).toMatchObject([{ digest: image.digest, bytes: image.manifest.length }]);
  expect((await server.fetch(`/v2/${project.name}/app/blobs/${layerOf(image).digest}`)).status).toBe(404);
});

test("a prune frees the blobs of a copy", async () => {
  await project.importTag("app:v", origin, LOCAL);
  await project.settled("app:v", image.digest);
  await kube.delete(ImageStreamTags, project.key("app:v"));
  expect((await pruneForGood()).freedBytes).toBeGreaterThanOrEqual(layerOf(image).size);
});

test("a restored tag is pulled under the name that it had", async () => {
  await project.importTag("app:source", origin);
  await project.importTag("app:local", origin, LOCAL);
  const names = async () =>
    (await kube.list(ImageStreamTags, { namespace: project.name })).items.map(
      ({ image }) => image?.dockerImageReference,
    );
  const before = await names();
  expect(before).toEqual([`${server.host}/${project.name}/app@${image.digest}`, `${origin}@${image.digest}`]);

  await kube.delete(ImageStreams, project.key("app"));
  await ask(kube, Restores, { namespace: project.name, reference: "app" });
  expect(await names()).toEqual(before);
  for (const tag of ["app:source", "app:local"]) {
    await kube.delete(ImageStreamTags, project.key(tag));
    await ask(kube, Restores, { namespace: project.name, reference: tag });
  }
  expect(await names()).toEqual(before);
});
