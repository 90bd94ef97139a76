import { once, setMaxListeners } from "node:events";
import { createServer, get } from "node:http";
import { Registry } from "prom-client";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { namespacedKind, pathOf } from "#core/kinds/objects";
import { KubeClient } from "#core/kube/client";
import { openTestStore } from "#core/store/testing/test-store";
import { apiHandler } from "./handler.ts";
import { kindSchema } from "./schema.ts";
import { StoredObjects } from "./stored-objects.ts";

// What lists and watches cost, counted on a kind whose `present` and table cell are spied on.

const Widgets = namespacedKind("example.com/v1", "Widget");
const PATH = pathOf(Widgets, { namespace: "own" });
const TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1";
const PATIENCE = { timeout: 20_000 };
const MIB = 1024 * 1024;

async function start(more = {}) {
  const [store, stop, responses] = [await openTestStore(), new AbortController(), []];
  setMaxListeners(0, stop.signal);
  const [present, cell] = [vi.fn(async (_db, stored) => ({ ...stored })), vi.fn(() => "")];
  const storage = new StoredObjects(Widgets, { store }, { present });
  const schema = kindSchema("", { text: z.string().optional(), sizes: z.array(z.int()).optional() });
  const handler = apiHandler({
    resources: [{ type: Widgets, schema, storage, columns: [{ name: "Cell", cell }], ...more }],
    authority: { allows: async () => true },
    identify: async ({ headers }) => ({ name: headers.from ?? "someone", groups: [] }),
    kubernetesDefinitions: async () => ({}),
    log: console,
    metrics: new Registry(),
    signal: stop.signal,
  });
  const server = createServer((request, response) => responses.push(response) && handler(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const kube = new KubeClient({ server: url });
  onTestFinished(async () => {
    stop.abort();
    server.close().closeAllConnections();
    await kube.close();
    await store.close();
  });

  const put = (names, fields = {}) =>
    store.write(async (tx) => {
      for (const name of names) await storage.table.put(tx, { metadata: { namespace: "own", name }, ...fields });
    });
  async function open(path, headers = {}) {
    const [response] = await once(get(url + path, { headers, agent: false }), "response");
    return response.on("error", () => undefined);
  }
  async function watch(path, headers) {
    const heard = { text: "" };
    (await open(`${path}?watch=1&resourceVersion=1`, headers)).on("data", (bytes) => {
      heard.text += bytes;
    });
    return heard;
  }
  return { kube, present, cell, responses, put, open, watch };
}

const numbered = (count) => Array.from({ length: count }, (_, at) => `w${String(at).padStart(4, "0")}`);
const namesIn = ({ items }) => items.map(({ metadata }) => metadata.name);

test("a change is presented and rendered once for all its watches", async () => {
  const { present, cell, put, watch } = await start();
  const own = await Promise.all(numbered(20).map(() => watch(PATH, { accept: TABLE })));
  const [whole, other] = [await watch(PATH), await watch(pathOf(Widgets, { namespace: "other" }))];
  await put(["first", "last"]);
  await expect.poll(() => [...own, whole].every(({ text }) => text.includes("last")), PATIENCE).toBe(true);
  expect([present.mock.calls.length, cell.mock.calls.length, other.text]).toEqual([2, 2, ""]);
  expect(JSON.parse(own[0].text.split("\n")[0]).object.kind).toBe("Table");
  expect(JSON.parse(whole.text.split("\n")[0]).object.kind).toBe("Widget");
});

test("watches share no line that one of them may not see", async () => {
  const redact = async ({ user }, all) => (user.name === "owner" ? all : all.map((one) => ({ ...one, text: "" })));
  const { put, watch } = await start({ redact });
  const watches = [];
  for (const from of ["owner", "viewer", "owner"]) watches.push(await watch(PATH, { from }));
  await put(["first"], { text: "secret" });
  await expect.poll(() => watches.every(({ text }) => text.endsWith("\n")), PATIENCE).toBe(true);
  expect(watches.map(({ text }) => text.includes("secret"))).toEqual([true, false, true]);
});

test.each([
  ["a list", ""],
  ["a new watch", "?watch=1"],
  ["a watch that lags", "?watch=1&resourceVersion=1"],
])("%s that is not read stops after a few objects, and goes on when it is", async (_, query) => {
  const { present, responses, put, open } = await start();
  await put(numbered(22), { text: "x".repeat(MIB) });
  const response = await open(PATH + query);
  const isStalled = () => responses[0].socket.timeout > 0 && responses[0].socket.writableLength > 0;
  await expect.poll(isStalled, PATIENCE).toBe(true);
  expect(responses[0].writableLength).toBeLessThan(MIB);
  // The system's socket buffers take some.
  expect(present.mock.calls.length).toBeLessThan(16);
  response.resume();
  await expect.poll(() => present.mock.calls.length, PATIENCE).toBe(22);
});

test("a list of several batches is whole, at one version, and keeps to its limit", async () => {
  const { kube, put } = await start();
  const names = numbered(650);
  await put(names, { text: "x".repeat(1000) });
  const list = (query, accept) => kube.request("GET", PATH, { query, accept });
  const all = await list({});
  expect([all.kind, all.metadata, namesIn(all)]).toEqual(["WidgetList", { resourceVersion: "651" }, names]);
  const first = await list({ limit: 450 });
  const rest = await list({ limit: 200, continue: first.metadata.continue });
  expect([namesIn(first), namesIn(rest)]).toEqual([names.slice(0, 450), names.slice(450)]);
  expect(rest.metadata).toEqual(all.metadata);
  expect((await list({}, TABLE)).rows.map(({ cells }) => cells[0])).toEqual(names);
  expect((await list({ labelSelector: "missing" })).items).toEqual([]);
});

test("a watch shows an object that changed while it was listed only once", async () => {
  const { kube, present, put } = await start();
  await put(numbered(300));
  present.mockImplementationOnce((_db, stored) => put(["w0299"]).then(() => stored));
  const seen = [];
  for await (const { type, object } of kube.watch(Widgets, { namespace: "own" })) {
    if (object.metadata.name === "last") break;
    if (seen.push(`${type} ${object.metadata.name}`) === 300) await put(["last"]);
  }
  expect(seen).toEqual(numbered(300).map((name) => `ADDED ${name}`));
});

test("of a large object's faults only the first is looked for, and too many values are refused", async () => {
  const { kube } = await start();
  const create = (length) => kube.create(Widgets, { metadata: { namespace: "own" }, sizes: Array(length).fill("") });
  const causesOf = (length) => create(length).catch(({ details }) => details.causes.length);
  expect([await causesOf(5), await causesOf(10_000)]).toEqual([5, 1]);
  await expect(create(300_000)).rejects.toThrow("more than 262144 values");
  const labels = Object.fromEntries(numbered(33_000).map((name) => [name, ""]));
  await expect(kube.create(Widgets, { metadata: { namespace: "own", labels } })).rejects.toThrow("32768 keys");
});

test("an object that is too large cannot grow, and can shrink or be deleted", async () => {
  const { kube, put } = await start();
  await put(["shrunk", "deleted"], { text: "x".repeat(7 * MIB) });
  const patch = (fields) => kube.patch(Widgets, { namespace: "own", name: "shrunk" }, fields);
  await expect(patch({ sizes: [1] })).rejects.toMatchObject({ code: 413 });
  await patch({ text: "" });
  await kube.delete(Widgets, { namespace: "own", name: "deleted" });
  expect(namesIn(await kube.list(Widgets))).toEqual(["shrunk"]);
});

test("a watch that is sent in chunks does not hold up its user's large bodies", async () => {
  const { kube, put, open } = await start();
  await put(["large"]);
  await open(`${PATH}?watch=1`, { "transfer-encoding": "chunked" });
  const large = { text: "x".repeat(100_000) };
  expect(await kube.patch(Widgets, { namespace: "own", name: "large" }, large)).toMatchObject(large);
});
