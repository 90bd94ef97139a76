import { randomBytes } from "node:crypto";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, test, vi } from "vitest";
import { cacheRepository } from "#core/images/build-cache";
import { copyRepository } from "#core/images/copies";
import { REGISTRY_STORAGE, requireRoom, storedBytes } from "#core/images/storage-quota";
import { ImagePrunes, Restores, TrashPrunes } from "#core/kinds/served";
import { Store } from "#core/store/store";
import { waitFor } from "#core/support/wait";
import { Projects } from "#features/projects/schemas";
import { Templates } from "#features/templates/schema";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf, TestServer } from "#server/testing/test-server";
import { newImage, randomLayer, WireClient } from "#services/registry/testing/wire-client";
import { ImageStreams, ImageStreamTags } from "#services/streams/schemas";
import { dockerImage, LOCAL, TestProject } from "#services/streams/testing/project";
import { layerOf, publish } from "#services/streams/testing/upstream";
import { lowest, quotaLimits, rangeLimits } from "./limits.ts";

// A server that runs alone has no quotas, so these tests give its store the limits that a cluster would.
const upstream = await MockRegistry.start();
const open = vi.spyOn(Store, "open");
const server = await TestServer.start({ config: `registries: {"${upstream.host}": {insecure: true}}` });
const store = await open.mock.results[0].value;
open.mockRestore();
const client = new WireClient(server);
afterAll(() => Promise.all([client.close(), server.destroy(), upstream.close()]));

const { kube } = server;
let team: TestProject;
let projectUid: string;
beforeEach(async () => {
  team = await TestProject.create(server);
  projectUid = (await kube.get(Projects, { name: team.name })).metadata.uid;
});

function limit(hard, limits = []) {
  const quotas = lowest(quotaLimits({ metadata: { name: "budget" }, spec: { hard } }));
  const ranges = lowest(rangeLimits({ metadata: { name: "bounds" }, spec: { limits } }));
  const byProject = new Map([[team.name, { projectUid, quotas, ranges }]]);
  store.enforce((project) => byProject.get(project));
}
const perStream = (max) => limit({}, [{ type: "openshift.io/ImageStream", max }]);
const used = () => storedBytes(store.db, { project: team.name, projectUid });
const push = (stream: string, size: number, tag = "latest", project = team.name) =>
  client.push(`${project}/${stream}`, newImage([randomLayer(size)]), tag);
const fromTag = (name: string, namespace?: string) => ({ from: { kind: "ImageStreamTag", name, namespace } });
const origin = (tag: string) => `${upstream.host}/${team.name}:${tag}`;
const prune = (type, more = {}) =>
  kube.create(type, { spec: { namespace: team.name, keepYoungerThan: "0s", confirm: true, ...more } });
async function passed(writes: Promise<unknown>[]) {
  return (await Promise.allSettled(writes)).filter(({ status }) => status === "fulfilled").length;
}

test("the lowest limit counts, under any of its names, and a quota with a scope covers nothing", () => {
  const quotas = [
    { metadata: { name: "a" }, spec: { hard: { "count/imagestreams.image.openshift.io": "1k" } } },
    { metadata: { name: "b" }, spec: { hard: { "openshift.io/imagestreams": "7" } } },
    { metadata: { name: "c" }, spec: { hard: { "openshift.io/imagestreams": "0" }, scopes: ["BestEffort"] } },
  ];
  expect([...lowest(quotas.flatMap(quotaLimits)).values()]).toEqual([
    { source: "b", resource: "openshift.io/imagestreams", amount: 7 },
  ]);
  const claims = { type: "PersistentVolumeClaim", max: { storage: "1" } };
  expect(rangeLimits({ spec: { limits: [claims] } })).toEqual([]);
});

describe("counts", () => {
  test("concurrent creations stop at the quota, which a dry run meets too and an update does not", async () => {
    limit({ "count/templates.template.openshift.io": "3" });
    const create = (name: string, query?) => kube.create(Templates, { metadata: team.key(name), objects: [] }, query);
    await create("first");
    expect(await passed([..."abcdefghij"].map((name) => create(name)))).toBe(2);
    const name = "count/templates.template.openshift.io";
    await expect(create("dry", { dryRun: "All" })).rejects.toMatchObject({
      code: 403,
      message: `templates.template.openshift.io "dry" is forbidden: exceeded quota: budget, requested: ${name}=1, used: ${name}=3, limited: ${name}=3`,
    });
    await kube.patch(Templates, team.key("first"), { message: "changed" });
    await kube.delete(Templates, team.key("first"));
    await create("last");
  });

  test("no way makes a stream past the quota", async () => {
    await team.push("gone", "old");
    await kube.delete(ImageStreams, team.key("gone"));
    await team.push("app", "one");
    await publish(upstream, `${team.name}:v`, await imageOf("far"));
    limit({ "openshift.io/imagestreams": "1" });
    const ways = [
      () => kube.create(ImageStreams, { metadata: team.key("new") }),
      () => kube.apply(ImageStreams, { metadata: team.key("new") }),
      () => push("new", 10),
      () => team.tag("new:v", fromTag("app:latest")),
      () => team.importTag("new:v", origin("v")),
      () => kube.create(Restores, { spec: { reference: `${team.name}/gone` } }),
      () => kube.create(Restores, { spec: { reference: `${team.name}/gone:latest` } }),
    ];
    for (const way of ways) await expect(way()).rejects.toThrow("used: openshift.io/imagestreams=1");
    await team.push("app", "two");
  });

  test("a quota on tags refuses a new tag, and lets an old one move", async () => {
    limit({ "count/imagestreamtags.image.openshift.io": "1" });
    await push("app", 10);
    await push("app", 10);
    await expect(push("other", 10)).rejects.toThrow("exceeded quota: budget");
    await expect(team.tag("app:two", fromTag("app:latest"))).rejects.toThrow("exceeded quota: budget");
  });
});

describe("limit ranges", () => {
  test("an image is refused for one layer or for their sum", async () => {
    limit({}, [{ type: "openshift.io/Image", max: { storage: "10Ki" } }]);
    await expect(client.pushBlob(`${team.name}/app`, randomLayer(20_000))).rejects.toThrow(
      "exceeded limit range: bounds, a blob is larger",
    );
    expect(await readdir(join(server.data.root, "store", "uploads"))).toEqual([]);
    await expect(client.push(`${team.name}/app`, newImage([randomLayer(6000), randomLayer(6000)]))).rejects.toThrow(
      /per openshift.io\/Image \(11.\d KiB > 10.0 KiB\)/,
    );
    await push("app", 9000);
  });

  test("a stream at its limit of images takes no other, but may tag those that it has", async () => {
    for (const tag of ["a", "a", "b"]) await push("app", 10, tag);
    perStream({ "openshift.io/images": "2" });
    await expect(push("app", 10, "c")).rejects.toThrow("per openshift.io/ImageStream (4 > 2)");
    await team.tag("app:c", fromTag("app:b"));
  });

  test("a spec's references count once each", async () => {
    perStream({ "openshift.io/image-tags": "1" });
    const refer = (tag: string, name: string) => team.tag(tag, { ...dockerImage(name), reference: true });
    await refer("app:a", `${upstream.host}/x`);
    await refer("app:b", `${upstream.host}/x:latest`);
    await expect(refer("app:c", `${upstream.host}/y`)).rejects.toThrow("openshift.io/image-tags exceeds");
  });

  test("a background import stores what fits, and says why the rest does not", async () => {
    perStream({ "openshift.io/images": "1" });
    const first = await publish(upstream, `${team.name}:a`, await imageOf("a"));
    await publish(upstream, `${team.name}:b`, await imageOf("b"));
    const tags = ["a", "b"].map((name) => ({ name, ...dockerImage(origin(name)) }));
    await kube.create(ImageStreams, { metadata: team.key("app"), spec: { tags } });
    expect(await team.failed("app:b", "Forbidden")).toContain("exceeded limit range: bounds");
    await team.settled("app:a", first);
  });
});

describe("bytes", () => {
  test("concurrent uploads stop at the quota, and the refused leave no bytes", async () => {
    limit({ [REGISTRY_STORAGE]: "35k" });
    const layers = Array.from({ length: 7 }, () => randomLayer(10_000));
    expect(await passed(layers.map((layer, at) => client.pushBlob(`${team.name}/s${at}`, layer)))).toBe(3);
    expect(await used()).toBe(30_000);
    const files = (await readdir(server.data.root, { recursive: true })).join();
    expect(layers.filter(({ digest }) => files.includes(digest.slice(7)))).toHaveLength(3);
  });

  test("unfinished uploads may have twice the quota", async () => {
    limit({ [REGISTRY_STORAGE]: "10k" });
    const open = await Promise.all([1, 2, 3].map(() => client.startUpload(`${team.name}/app`)));
    const send = (location: string) => client.send("PATCH", location, randomLayer(9000).bytes);
    for (const location of open.slice(1)) expect((await send(location)).status).toBe(202);
    expect(await send(open[0])).toMatchObject({ status: 403, message: expect.stringContaining("unfinished uploads") });
    await client.expect(204, "DELETE", open[1]);
    await client.pushBlob(`${team.name}/app`, randomLayer(9000));
  });

  test("what comes from another project counts, and what the project has is free", async () => {
    const other = await server.newProject();
    const [foreign, own] = [await push("app", 9000, "latest", other), await push("app", 9000)];
    const full = await used();
    expect(full).toBe([own, ...own.blobs].reduce((sum, { bytes }) => sum + bytes.length, 0));
    limit({ [REGISTRY_STORAGE]: String(full) });

    const mount = `${team.name}/app/blobs/uploads/?mount=${foreign.blobs[1].digest}&from=${other}/app`;
    expect(await client.send("POST", mount)).toMatchObject({ status: 403, code: "DENIED" });
    await expect(team.tag("app:far", fromTag("app:latest", other))).rejects.toThrow(`used: ${REGISTRY_STORAGE}=9.`);
    await team.tag("twin:v", fromTag("app:latest"));
    await client.push(`${team.name}/again`, own, "v");
    expect(await used()).toBe(full);
  });

  test("a full quota stops no pull, restore or prune, and an emptied trash makes room", async () => {
    const [old, current] = [await push("app", 9000), await push("app", 100)];
    await prune(ImagePrunes, { keepTagRevisions: 0 });
    limit({ [REGISTRY_STORAGE]: "0", "openshift.io/imagestreams": "0" });
    for (const { digest } of [old, current]) expect(await client.pull(`${team.name}/app`, digest)).toBe(digest);
    await kube.delete(ImageStreamTags, team.key("app:latest"));
    await kube.create(Restores, { spec: { reference: `${team.name}/app:latest` } });
    await prune(ImagePrunes, { keepTagRevisions: 0 });

    limit({ [REGISTRY_STORAGE]: "12k" });
    const next = newImage([randomLayer(9000)]);
    await expect(client.push(`${team.name}/app`, next, "v")).rejects.toThrow("exceeded quota: budget");
    await prune(TrashPrunes);
    await client.push(`${team.name}/app`, next, "v");
  });

  test("an imported image that does not fit is pulled through, and is not copied", async () => {
    const image = await imageOf(randomBytes(20_000).toString("hex"));
    await publish(upstream, `${team.name}:v`, image);
    limit({ [REGISTRY_STORAGE]: "5k" });
    await team.importTag("app:v", origin("v"), LOCAL);
    const failure = async () =>
      (await team.status("app:v"))?.conditions?.find(({ message }) => message?.includes("quota"));
    await waitFor("the copy to fail", failure, { intervalMs: 20 });
    await client.expect(200, "HEAD", `${team.name}/app/blobs/${layerOf(image).digest}`);
    expect(await team.pull("app", "v")).toBe(image.digest);
    expect(await used()).toBeLessThan(5000);
  });

  test("a build's cache counts against its project, and a kept copy does not", async () => {
    limit({ [REGISTRY_STORAGE]: "1" });
    const blob = { digest: randomLayer().digest, size: 2 };
    await expect(requireRoom(store, cacheRepository(team.name, "uid"), blob)).rejects.toThrow("exceeded quota");
    await requireRoom(store, copyRepository(team.name, "quay.io/team/app:v"), blob);
  });
});
