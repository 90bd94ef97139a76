import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { pathOf } from "#core/kinds/objects";
import { TestServer } from "#server/testing/test-server";
import { ImageStreams } from "#services/streams/schemas";

// The generic layer, through one of its kinds.

const server = await TestServer.start();
const { kube } = server;
afterAll(() => server.destroy());

let namespace = "";
beforeEach(async () => {
  namespace = await server.newProject();
});

const key = (name = "app") => ({ namespace, name });
const create = (name = "app", metadata = {}) => kube.create(ImageStreams, { metadata: { ...key(name), ...metadata } });
const names = ({ items }) => items.map(({ metadata }) => metadata.name);
const post = (body, query = "", headers = {}) =>
  server.fetch(pathOf(ImageStreams, { namespace }) + query, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body,
  });

describe("create", () => {
  test("sets what is the server's to set", async () => {
    const { metadata } = await create("", {
      generateName: "app-",
      uid: "mine",
      generation: 9,
      deletionTimestamp: "2020-01-01T00:00:00Z",
    });
    expect(metadata).toMatchObject({ name: expect.stringMatching(/^app-\w{5}$/), generation: 1 });
    expect(metadata.uid).not.toBe("mine");
    expect(metadata.deletionTimestamp).toBeUndefined();
  });

  test("refuses a taken name, a bad label and a missing namespace", async () => {
    await create();
    await expect(create()).rejects.toMatchObject({ reason: "AlreadyExists" });
    await expect(create("b", { labels: { a: "no spaces" } })).rejects.toMatchObject({
      reason: "Invalid",
      details: { causes: [{ field: "metadata.labels" }] },
    });
    await expect(create("b", { namespace: "nowhere" })).rejects.toThrow('namespaces "nowhere" not found');
  });

  test("warns of an unknown field, refuses it or ignores it, as asked", async () => {
    const body = (name) => ({ metadata: { name, creationTimestamp: null }, spec: { lookupPolcy: {} } });
    expect((await post(body("a"))).headers.get("warning")).toBe('299 - "unknown field \\"spec.lookupPolcy\\""');
    expect((await post(body("b"), "?fieldValidation=Ignore")).headers.get("warning")).toBeNull();
    expect((await post(body("c"), "?fieldValidation=Strict")).status).toBe(400);
  });

  test("reads YAML with a byte order mark and CRLF", async () => {
    const response = await post("\uFEFFmetadata:\r\n  name: app\r\n", "", { "content-type": "application/yaml" });
    expect(response.status).toBe(201);
  });

  test.each([
    ["not JSON", "{", {}, 400],
    ["another kind", { kind: "Pod" }, {}, 400],
    ["another namespace", { metadata: { name: "a", namespace: "other" } }, {}, 400],
    ["nested too deep", `${"[".repeat(200)}${"]".repeat(200)}`, {}, 400],
    ["too large", Buffer.alloc(3 * 1024 * 1024 + 1, " "), {}, 413],
    ["protobuf", "k8s", { "content-type": "application/vnd.kubernetes.protobuf" }, 415],
  ])("refuses a body that is %s", async (_, body, headers, code) => {
    expect(await (await post(body, "", headers)).json()).toMatchObject({ kind: "Status", code });
  });
});

describe("update", () => {
  test("detects a conflict", async () => {
    const read = await create();
    await kube.patch(ImageStreams, key(), { metadata: { labels: { by: "another" } } });
    await expect(kube.replace(ImageStreams, read)).rejects.toMatchObject({ reason: "Conflict" });
    await expect(kube.replace(ImageStreams, { metadata: key() })).rejects.toThrow("must be specified for an update");
  });

  test("raises the generation for the spec alone, and writes nothing for no change", async () => {
    await create();
    const labelled = await kube.patch(ImageStreams, key(), { metadata: { labels: { a: "b" } } });
    const changed = await kube.patch(ImageStreams, key(), { spec: { lookupPolicy: { local: true } } });
    expect([labelled.metadata.generation, changed.metadata.generation]).toEqual([1, 2]);
    expect(await kube.replace(ImageStreams, changed)).toEqual(changed);
  });

  test("loses none of many concurrent patches", async () => {
    await create();
    const labels = Array.from({ length: 50 }, (_, index) => `label-${index}`);
    await Promise.all(
      labels.map((label) => kube.patch(ImageStreams, key(), { metadata: { labels: { [label]: "" } } })),
    );
    expect(Object.keys((await kube.get(ImageStreams, key())).metadata.labels).sort()).toEqual(labels.sort());
  });
});

test("a dry run answers as usual and stores nothing", async () => {
  const stored = await create();
  const query = { dryRun: "All" };
  const path = pathOf(ImageStreams, key());
  await kube.create(ImageStreams, { metadata: key("other") }, query);
  const body = { metadata: { labels: { a: "b" } } };
  const patched = await kube.request("PATCH", path, { query, body, contentType: "application/merge-patch+json" });
  await kube.delete(ImageStreams, key(), { dryRun: ["All"] });
  await kube.request("DELETE", path, { query });

  expect(patched).toMatchObject(body);
  expect((await kube.list(ImageStreams, { namespace })).items).toEqual([stored]);
});

describe("delete", () => {
  test("waits for the last finalizer", async () => {
    await create("app", { finalizers: ["example.com/wait"] });
    await kube.delete(ImageStreams, key(), { propagationPolicy: "Orphan" });
    expect((await kube.get(ImageStreams, key())).metadata).toMatchObject({
      finalizers: ["example.com/wait", "orphan"],
      deletionTimestamp: expect.any(String),
    });
    await expect(kube.patch(ImageStreams, key(), { metadata: { finalizers: ["new"] } })).rejects.toThrow(
      "no finalizer",
    );
    await kube.patch(ImageStreams, key(), { metadata: { finalizers: null } });
    expect(await kube.find(ImageStreams, key())).toBeUndefined();
  });

  test("honours preconditions", async () => {
    await create();
    await expect(kube.delete(ImageStreams, key(), { preconditions: { uid: "another" } })).rejects.toMatchObject({
      code: 409,
    });
  });

  test("of a collection takes only what is selected", async () => {
    await Promise.all([create("a", { labels: { old: "" } }), create("b")]);
    await kube.request("DELETE", pathOf(ImageStreams, { namespace }), { query: { labelSelector: "old" } });
    expect(names(await kube.list(ImageStreams, { namespace }))).toEqual(["b"]);
  });
});

describe("list", () => {
  test("pages through what is selected, at one resourceVersion", async () => {
    for (const name of "edcba") await create(name, { labels: name === "b" ? {} : { wanted: "" } });
    const page = (token) =>
      kube.request("GET", pathOf(ImageStreams, { namespace }), {
        query: { limit: 2, labelSelector: "wanted", continue: token },
      });
    const first = await page(undefined);
    await create("aa");
    const second = await page(first.metadata.continue);
    expect([names(first), names(second)]).toEqual([
      ["a", "c"],
      ["d", "e"],
    ]);
    expect(second.metadata).toEqual({ resourceVersion: first.metadata.resourceVersion });
  });

  test("gives a table or metadata alone", async () => {
    await server.push(`${namespace}/app:v1`, "content");
    const as = (kind) =>
      kube.request("GET", pathOf(ImageStreams, { namespace }), {
        accept: `application/vnd.kubernetes.protobuf,application/json;as=${kind};g=meta.k8s.io;v=v1`,
      });
    expect((await as("Table")).rows[0].cells).toEqual([
      "app",
      `${server.host}/${namespace}/app`,
      "v1",
      expect.stringMatching(/ ago$/),
    ]);
    expect(Object.keys((await as("PartialObjectMetadataList")).items[0])).toEqual(["apiVersion", "kind", "metadata"]);
  });
});

describe("watch", () => {
  async function take(count, options) {
    const seen = [];
    for await (const { type, object } of kube.watch(ImageStreams, { namespace, ...options })) {
      if (seen.push(`${type} ${object.metadata.name}`) === count) break;
    }
    return seen;
  }

  test("starts with what exists, and goes on with what happens", async () => {
    await create("old");
    const events = kube.watch(ImageStreams, { namespace });
    expect((await events.next()).value).toMatchObject({ type: "ADDED", object: { metadata: { name: "old" } } });
    await kube.delete(ImageStreams, key("old"));
    expect((await events.next()).value).toMatchObject({ type: "DELETED", object: { metadata: { name: "old" } } });
    await events.return(undefined);
  });

  test("shows an object entering and leaving its selector", async () => {
    const { resourceVersion } = (await create()).metadata;
    for (const labels of [{ wanted: "1" }, { wanted: "2" }, null])
      await kube.patch(ImageStreams, key(), { metadata: { labels } });
    expect(await take(3, { resourceVersion, labelSelector: "wanted" })).toEqual([
      "ADDED app",
      "MODIFIED app",
      "DELETED app",
    ]);
  });

  test("ends at its timeout", async () => {
    const response = await server.fetch(`${pathOf(ImageStreams, { namespace })}?watch=true&timeoutSeconds=1`);
    expect(await response.text()).toBe("");
  });

  test("from a version that the store never had is told to list again", async () => {
    await expect(take(1, { resourceVersion: "999999999" })).rejects.toMatchObject({ reason: "Expired" });
  });
});

test.each([
  ["no token", { authorization: "" }],
  ["a wrong token", { authorization: "Bearer wrong" }],
  ["identity headers alone", { authorization: "", "x-remote-user": "admin", "x-remote-group": "system:masters" }],
])("a caller with %s gets nothing, not even discovery", async (_, headers) => {
  for (const path of ["/apis", pathOf(ImageStreams)]) expect((await server.fetch(path, { headers })).status).toBe(401);
});

test("discovery advertises only the verbs that work", async () => {
  const { resources } = await kube.request("GET", "/apis/image.openshift.io/v1");
  expect(resources.find(({ name }) => name === "imagestreamimages").verbs).toEqual(["get"]);
  const listing = await server.fetch(`/apis/image.openshift.io/v1/namespaces/${namespace}/imagestreamimages`);
  expect(listing.status).toBe(405);
});
