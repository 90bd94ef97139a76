import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { pathOf } from "#core/kinds/objects";
import { imageOf, TestServer } from "#server/testing/test-server";
import { ImageStreamImages, ImageStreams, ImageStreamTags, Images, ImageTags } from "./schemas.ts";
import { dockerImage, SCHEDULED, TestProject } from "./testing/project.ts";
import { layerOf } from "./testing/upstream.ts";

const server = await TestServer.start();
const { kube } = server;
afterAll(() => server.destroy());
let dev: TestProject;
let prod: TestProject;
beforeEach(async () => {
  [dev, prod] = [await TestProject.create(server), await TestProject.create(server)];
});

const streamTag = (name: string, namespace?: string) => ({ from: { kind: "ImageStreamTag", namespace, name } });
const streamImage = (name: string, namespace?: string) => ({ from: { kind: "ImageStreamImage", namespace, name } });
const INVALID = { reason: "Invalid" };

describe("history", () => {
  test("is newest first, and only a repeat of the newest adds nothing", async () => {
    const [a, b] = [await dev.push("app:v", "a"), await dev.push("app:v", "b")];
    for (const _ of [1, 2]) await dev.push("app:v", "a");
    expect(await dev.history("app:v")).toEqual([a, b, a]);
    expect(await dev.stream("app")).toMatchObject({
      metadata: { generation: 1 },
      spec: { lookupPolicy: { local: false } },
    });
  });

  test("outlives a spec tag that is dropped, and goes with a tag that is deleted", async () => {
    const a = await dev.push("app:v", "a");
    await dev.tag("app:kept", streamImage(`app@${a}`));
    await kube.replace(ImageStreams, { ...(await dev.stream("app")), spec: {}, status: {} });
    expect(await dev.history("app:kept")).toEqual([a]);

    await kube.delete(ImageStreamTags, dev.key("app:kept"));
    expect(await dev.status("app:kept")).toBeUndefined();
    expect(await dev.pull("app", "v")).toBe(a);
    expect((await server.fetch(pathOf(ImageStreamTags, dev.key("app:kept")), { method: "DELETE" })).status).toBe(404);
  });

  test("of a reference holds the latest name, and no image", async () => {
    for (const tag of [0, 1])
      await dev.tag("app:v", { ...dockerImage(`registry.example.test/team/app:${tag}`), reference: true });
    expect((await dev.status("app:v"))?.items).toMatchObject([
      { image: "", dockerImageReference: "registry.example.test/team/app:1" },
    ]);
  });
});

test("a spec tag takes a new generation only when it asks for another image", async () => {
  const [a, b] = [await dev.push("app:a", "a"), await dev.push("app:b", "b")];
  const generations = async () => {
    const { metadata, spec } = await dev.stream("app");
    return [metadata?.generation, spec?.tags?.[0]?.generation, (await dev.istag("app:v")).generation];
  };
  await dev.tag("app:v", streamImage(`app@${a}`));
  expect(await generations()).toEqual([2, 2, 2]);
  await kube.patch(ImageStreamTags, dev.key("app:v"), {
    metadata: { annotations: { note: "x" } },
    tag: { generation: 9 },
  });
  expect(await generations()).toEqual([3, 2, 2]);
  await kube.patch(ImageStreamTags, dev.key("app:v"), { tag: streamImage(`app@${b}`) });
  expect(await generations()).toEqual([4, 4, 4]);
  await kube.patch(ImageStreamTags, dev.key("app:v"), { tag: { generation: 0 } });
  expect(await generations()).toEqual([5, 5, 5]);
  expect(await dev.history("app:v")).toEqual([b, a]);
});

describe("an alias", () => {
  test("follows its target through other aliases, from before the target exists", async () => {
    await dev.tag("app:stable", streamTag("1"));
    await dev.tag("app:1", streamTag("app:1.0"));
    await expect(dev.istag("app:stable")).rejects.toMatchObject({ reason: "NotFound" });
    const [a, b] = [await dev.push("app:1.0", "a"), await dev.push("app:1.0", "b")];
    expect(await dev.history("app:stable")).toEqual([b, a]);
    expect(await dev.pull("app", "stable")).toBe(b);
  });

  test("cannot lead back to itself, or be scheduled", async () => {
    await dev.tag("app:a", streamTag("b"));
    await expect(dev.tag("app:b", streamTag("a"))).rejects.toMatchObject(INVALID);
    await expect(dev.tag("app:c", { ...streamTag("a"), ...SCHEDULED })).rejects.toMatchObject(INVALID);
  });
});

describe("a tag from another project", () => {
  test("is copied once, and no longer depends on its source", async () => {
    const a = await dev.push("app:v", "a");
    await prod.tag("web:v", streamTag("app:v", dev.name));
    await dev.push("app:v", "b");
    await kube.delete(ImageStreams, dev.key("app"));
    expect((await prod.istag("web:v")).image?.dockerImageReference).toBe(`${server.host}/${prod.name}/web@${a}`);
    expect(await prod.pull("web", "v")).toBe(a);
  });

  test("may name an image by a prefix, or by its name in the registry", async () => {
    const a = await dev.push("app:v", "a");
    await prod.tag("web:prefix", streamImage(`app@${a.slice(7, 15)}`, dev.name));
    await prod.tag("web:name", dockerImage(`${server.host}/${dev.name}/app:v`));
    expect([await prod.history("web:prefix"), await prod.history("web:name")]).toEqual([[a], [a]]);
  });

  test("needs its stream, and reports a tag that is not there", async () => {
    await expect(prod.tag("web:v", streamTag("app:v", dev.name))).rejects.toMatchObject(INVALID);
    await dev.push("app:other", "a");
    await prod.tag("web:v", streamTag("app:v", dev.name));
    expect(await prod.failed("web:v", "NotFound")).toBe(`there is no image ${dev.name}/app:v`);
    await prod.settled("web:v", await prod.push("web:v", "b"));
  });
});

test("a digest of another project cannot be tagged or mapped as one's own", async () => {
  const secret = await dev.push("app:v", "secret");
  await prod.push("web:v", "mine");
  await expect(prod.tag("web:x", streamImage(`web@${secret}`))).rejects.toMatchObject(INVALID);
  await expect(prod.map("web:x", secret)).rejects.toMatchObject(INVALID);
  await expect(prod.map("web:x", secret, `${server.host}/${prod.name}/web@${secret}`)).rejects.toMatchObject(INVALID);
  await expect(kube.get(ImageStreamImages, prod.key(`web@${secret}`))).rejects.toMatchObject({ reason: "NotFound" });
  expect(await server.registry.hasBlob(`${prod.name}/web`, layerOf(await imageOf("secret")).digest)).toBe(false);
});

test("a mapping moves a tag and its aliases, and leaves the spec alone", async () => {
  const a = await dev.push("app:v", "a");
  await expect(prod.map("web:v", a)).rejects.toMatchObject({ reason: "NotFound" });
  await prod.tag("web:latest", streamTag("v"));
  const { spec, metadata } = await prod.stream("web");
  expect(await prod.map("web:v", a, `${server.host}/${dev.name}/app@${a}`)).toMatchObject({
    kind: "Status",
    status: "Success",
  });
  expect(await prod.pull("web", "latest")).toBe(a);
  expect(await prod.stream("web")).toMatchObject({ spec, metadata: { generation: metadata?.generation } });
});

test("an ImageStreamTag is created once, and a dry run stores nothing", async () => {
  const a = await dev.push("app:v", "a");
  const istag = { metadata: prod.key("web:v"), tag: { name: "v", ...streamTag("app:v", dev.name) } };
  expect((await kube.create(ImageStreamTags, istag, { dryRun: "All" })).image?.metadata?.name).toBe(a);
  expect(await kube.find(ImageStreams, prod.key("web"))).toBeUndefined();
  await kube.create(ImageStreamTags, istag);
  await expect(kube.create(ImageStreamTags, istag)).rejects.toMatchObject({ reason: "AlreadyExists" });
  await expect(
    kube.patch(ImageStreamTags, prod.key("web:v"), { metadata: { labels: { a: "b" } } }),
  ).rejects.toMatchObject(INVALID);
});

test("tags that are written at once all arrive", async () => {
  await dev.push("app:v", "a");
  await Promise.all([..."abcdef"].map((tag) => prod.tag(`web:${tag}`, streamTag("app:v", dev.name))));
  expect((await prod.stream("web")).status?.tags?.map(({ tag }) => tag)).toEqual([..."abcdef"]);
});

test("ImageTags show tags with no image too, and can be written", async () => {
  const a = await dev.push("app:v", "a");
  await kube.create(ImageTags, { metadata: dev.key("app:next"), spec: { name: "next", ...streamTag("later") } });
  const names = async (type: typeof ImageTags | typeof ImageStreamTags) =>
    (await kube.list<object & { metadata?: { name?: string } }>(type, { namespace: dev.name })).items.map(
      ({ metadata }) => metadata?.name,
    );
  expect([await names(ImageTags), await names(ImageStreamTags)]).toEqual([["app:next", "app:v"], ["app:v"]]);
  const changed = await kube.patch(ImageTags, dev.key("app:next"), { spec: streamTag("v") });
  expect(changed).toMatchObject({
    status: { items: [{ image: a }] },
    image: { dockerImageMetadata: { Config: { Cmd: ["run"] } } },
  });
});

test("an image's metadata and a stream's layers agree with the manifests", async () => {
  const [old, digest] = [await dev.push("app:v", "a"), await dev.push("app:v", "a", "b")];
  const { bytes, manifest } = await server.registry.getManifest(`${dev.name}/app`, "v");
  const { layers, config } = manifest;
  expect(await kube.get(Images, { name: digest })).toMatchObject({
    dockerImageLayers: layers.map(({ digest: name, size }) => ({ name, size })),
    dockerImageMetadata: {
      Id: config?.digest,
      Size: layers.reduce((total, { size }) => total + size, config?.size ?? 0),
    },
  });
  const reply = await kube.request<{ blobs: object; images: object }>(
    "GET",
    pathOf(ImageStreams, dev.key("app"), "layers"),
  );
  expect(reply).toMatchObject({
    kind: "ImageStreamLayers",
    images: { [old]: { layers: [layers[0]?.digest] }, [digest]: { config: config?.digest, imageMissing: false } },
    blobs: { [digest]: { size: bytes.length, mediaType: manifest.mediaType } },
  });
  expect(Object.keys(reply.blobs)).toHaveLength(6);
});

test("a patch makes no tag, but an apply does", async () => {
  const a = await dev.push("app:v", "a");
  const annotate = kube.patch(ImageStreamTags, dev.key("other:v"), { metadata: { annotations: { note: "x" } } });
  await expect(annotate).rejects.toMatchObject({ reason: "NotFound" });
  expect(await kube.find(ImageStreams, dev.key("other"))).toBeUndefined();
  for (const _ of [1, 2])
    await kube.apply(ImageStreamTags, { metadata: dev.key("other:v"), tag: { name: "v", ...streamTag("app:v") } });
  expect(await dev.history("other:v")).toEqual([a]);
  expect((await dev.stream("other")).metadata?.generation).toBe(1);
});
