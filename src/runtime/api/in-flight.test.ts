import { PassThrough } from "node:stream";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { pathOf } from "#core/kinds/objects";
import { Templates } from "#features/templates/schema";
import { grant } from "#features/users/client";
import { MASTERS } from "#runtime/auth/authority";
import { serviceAccountUser } from "#runtime/auth/service-account";
import { TestServer } from "#server/testing/test-server";
import { GUARANTEED, IN_FLIGHT_LIMITS, InFlight } from "./in-flight.ts";

const person = (name, groups = []) => ({ name, groups });

/** Starts 1,200 requests that never end, and gives how many got in. */
function fill(inFlight, user) {
  let admitted = 0;
  const hold = () => new Promise(() => admitted++);
  for (let count = 0; count < 1200; count++) inFlight.run(user, hold).catch(() => undefined);
  return admitted;
}

test("a project's service accounts have one share, which is not another project's", () => {
  const watches = new InFlight("watches");
  const accounts = [serviceAccountUser("a", "one"), serviceAccountUser("a", "two"), serviceAccountUser("b", "one")];
  expect(accounts.map((account) => fill(watches, account))).toEqual([1000, 0, 1000]);
});

test("tenants who reach the total lock out neither the system, nor an administrator, nor each other", () => {
  const watches = new InFlight("watches");
  for (const name of "abcd") fill(watches, person(name));
  expect(fill(watches, person("late"))).toBe(GUARANTEED);
  expect(fill(watches, person("admin", [MASTERS]))).toBe(1000);
  const system = [
    serviceAccountUser("kube-system", "generic-garbage-collector"),
    serviceAccountUser("openshift-image-registry", "router"),
    ...["system:kube-controller-manager", "system:node:a", "system:kube-aggregator", "berth:router"].map((name) =>
      person(name),
    ),
  ];
  for (const user of system) expect(fill(watches, user)).toBe(1200);
});

const server = await TestServer.start();
afterAll(() => server.destroy());

/** Lowers a limit for one test, and gives a project with a user who may edit it. */
async function limited(kind, each) {
  const usual = IN_FLIGHT_LIMITS[kind];
  IN_FLIGHT_LIMITS[kind] = { ...usual, each };
  onTestFinished(() => void Object.assign(IN_FLIGHT_LIMITS, { [kind]: usual }));
  const [namespace, { name, token }] = [await server.newProject(), await server.newUser()];
  await grant(server.kube, { role: "edit", kind: "User", name, project: namespace });
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const send = (path, init = {}) => server.fetch(path, { headers, duplex: "half", ...init });
  return { namespace, send, statusOf: async (path) => (await send(path, { method: "GET" })).status };
}

test("a watch past the limit gets 429 and a time to wait, until another ends", async () => {
  const { namespace, send, statusOf } = await limited("watches", 2);
  const list = pathOf(Templates, { namespace });
  const open = [await send(`${list}?watch=1`), await send(`${list}?watch=1`)];
  const refused = await send(`${list}?watch=1`);
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "1"]);
  expect(await refused.json()).toMatchObject({ reason: "TooManyRequests", details: { retryAfterSeconds: 1 } });
  expect(await statusOf(list)).toBe(200);
  expect((await server.fetch(`${list}?watch=1&timeoutSeconds=1`)).status).toBe(200);
  expect(await (await server.fetch("/metrics")).text()).toContain('berth_api_refused_total{kind="watches"} 1');

  await open[0].body.cancel();
  await expect.poll(() => statusOf(`${list}?watch=1&timeoutSeconds=1`), { timeout: 20_000 }).toBe(200);
  await open[1].body.cancel();
});

test.each([
  ["requests", (namespace) => pathOf(Templates, { namespace }), "POST", { kind: "Status", code: 429 }],
  [
    "registry requests",
    (namespace) => `/v2/${namespace}/app/manifests/next`,
    "PUT",
    { errors: [{ code: "TOOMANYREQUESTS" }] },
  ],
])("%s past the limit get 429, while pulls and probes go on", async (kind, pathIn, method, error) => {
  const { namespace, send, statusOf } = await limited(kind, 1);
  const digest = await server.push(`${namespace}/app`, "content");
  const admitted = vi.spyOn(InFlight.prototype, "run");
  onTestFinished(() => admitted.mockRestore());
  const body = new PassThrough();
  body.write("{");
  const unfinished = send(pathIn(namespace), { method, body });
  // A second request that came first would have the unfinished one refused instead.
  await expect.poll(() => admitted.mock.calls.length, { timeout: 20_000 }).toBe(1);
  const another = () => send(pathIn(namespace), { method, body: "{" });
  const refused = await another();
  expect(Number(refused.headers.get("retry-after"))).toBeGreaterThan(0);
  expect(await refused.json()).toMatchObject(error);

  const { layers } = await (await send(`/v2/${namespace}/app/manifests/${digest}`)).json();
  for (const path of ["/readyz", "/v2/", `/v2/${namespace}/app/blobs/${layers[0].digest}`]) {
    expect(await statusOf(path)).toBe(200);
  }
  body.end();
  expect((await unfinished).status).toBe(400);
  expect((await another()).status).toBe(400);
});
