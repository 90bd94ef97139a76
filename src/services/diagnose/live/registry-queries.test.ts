import type { LookupFunction } from "node:net";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { diagnoseLive } from "./index.ts";
import { queryExternalRegistry, queryFromThisMachine } from "./query-external.ts";
import { queryStreamsFirst } from "./query-streams.ts";
import { ClusterReader } from "./reader.ts";
import { PASSWORD, pullSecret, startBrokenRegistry } from "./testing/broken-registry.ts";
import { clusterOf, object, podFields } from "./testing/objects.ts";

let mock: Awaited<ReturnType<typeof startBrokenRegistry>>;
let host: string;
beforeAll(async () => {
  mock = await startBrokenRegistry();
  host = `registry.example.test:${mock.registry.port}`;
});
beforeEach(() => {
  mock.passwords.length = mock.registry.requests.length = 0;
});
afterAll(() => mock.registry.close());

const toLoopback: LookupFunction = (_host, _options, done) => done(null, [{ address: "127.0.0.1", family: 4 }]);
const fromHere = queryFromThisMachine(toLoopback);
const fromServer = (query, signal) =>
  queryExternalRegistry(
    OutsideRegistries.unguarded({ [host]: { insecure: true } }, toLoopback),
    "the server",
    query,
    signal,
  );

const NO_REASON = "Back-off pulling image";
const PLAIN_HTTP = "http: server gave HTTP response to HTTPS client";
const UNAUTHORIZED = "unauthorized: authentication required";

/** The finding for pods whose node said `message` of an image in the mock, unless the image names its own host. */
async function why(name, message, { ask = fromServer, passwords = undefined, pods = 1 } = {}) {
  const image = name.includes("/") ? name : `${host}/team/${name}`;
  const spec = passwords && { imagePullSecrets: [{ name: "login" }] };
  const fields = podFields(image, { waiting: { reason: "ImagePullBackOff", message } }, spec);
  const nodeInfo = { operatingSystem: "linux", architecture: "amd64" };
  const objects = [
    object("Node", "node1", { status: { nodeInfo, conditions: [{ type: "Ready", status: "True" }] } }),
    ...(passwords && Object.keys(passwords).length > 0
      ? [object("Secret", "login", pullSecret("login", passwords))]
      : []),
    ...Array.from({ length: pods }, (_, index) => object("Pod", `web-${index}`, fields)),
  ];
  const [finding] = (await diagnoseLive(new ClusterReader(clusterOf(objects)), {}, ask)).findings;
  return { ...finding, notes: finding.notes.join(" ") };
}

test.each([
  ["app:v1.0.1", "tag-not-found", "nearest tags are v1.0.0, v1.1.0"],
  ["absent:v1", "repository-not-found-or-denied", "name unknown"],
  ["holed:v1", "blob-not-found", "lacks sha256:"],
  ["mainframe:v1", "platform-mismatch", "built for linux/s390x, not for linux/amd64"],
  ["app:v1.0.0", "unknown", "serves this image now"],
  // The node may have credentials of its own.
  ["private:v1", "unknown", "no pull secret for it"],
])("where the events have expired, the registry tells of %s: %s", async (name, cause, note) => {
  expect(await why(name, NO_REASON)).toMatchObject({ cause, notes: expect.stringContaining(note) });
});

test("the pod's credentials are tried, and only those for that registry", async () => {
  const passwords = { [host]: "stale", "other.example.test": PASSWORD, [`${host}/other`]: PASSWORD };
  expect(await why("private:v1", NO_REASON, { passwords })).toMatchObject({ cause: "auth-failed" });
  expect(mock.passwords).toEqual(["stale"]);
  expect((await why("private:v1", UNAUTHORIZED, { passwords: { [host]: PASSWORD } })).notes).toContain("accepts");
  expect(await why("private:v1", UNAUTHORIZED, { passwords: {} })).toMatchObject({
    cause: "pull-secret-missing",
    fix: expect.stringContaining("create secret docker-registry login "),
  });
});

test("from a user's machine, a registry that cannot be verified is asked with no password", async () => {
  const { notes } = await why("private:v1", UNAUTHORIZED, { ask: fromHere, passwords: { [host]: PASSWORD } });
  expect(notes).toContain("credentials were not tried");
  expect(mock.registry.requests).toContain("/v2/team/private/manifests/v1");
  expect(mock.passwords).toEqual([]);
});

test("a node's trouble with the network stands, whatever is seen from elsewhere", async () => {
  const { cause, notes } = await why("app:v1.0.0", "dial tcp: lookup registry.example.test: no such host");
  expect([cause, notes]).toEqual(["dns-failure", expect.stringContaining("view of the network differs")]);
});

test("a registry that cannot be reached from here changes no cause", async () => {
  const unresolved = queryFromThisMachine((_host, _options, done) => done(new Error("getaddrinfo ENOTFOUND"), []));
  const { cause, notes } = await why("app:v2", "manifest unknown", { ask: unresolved });
  expect([cause, notes]).toEqual(["tag-not-found", expect.stringMatching(/could not be asked.*may differ/)]);
});

test("containerd's error for one protocol may hide what the registry answered over the other", async () => {
  const cutOff = `failed to do request: Head "http://${host}/v2/team/app/manifests/v2": EOF`;
  expect(await why("app:v2", cutOff)).toMatchObject({ cause: "tag-not-found", confidence: "likely" });
  expect(await why("app:v2", PLAIN_HTTP, { ask: fromHere })).toMatchObject({
    cause: "tag-not-found",
    confidence: "likely",
  });
  expect(await why("app:v1.0.0", PLAIN_HTTP)).toMatchObject({ cause: "plain-http-registry", confidence: "certain" });
});

test("many pods make one question, and a registry that throttles gets none", async () => {
  expect((await why("absent:v1", NO_REASON, { pods: 30 })).affected).toHaveLength(30);
  await why("throttled:v1", "toomanyrequests: slow down");
  expect(mock.registry.requests.filter((path) => path.includes("/manifests/"))).toEqual([
    "/v2/team/absent/manifests/v1",
  ]);
});

test("a name that only a node can place is not asked about", async () => {
  for (const image of [`${mock.registry.host}/team/app:v2`, "docker-registry.default.svc:5000/a/b", "team/app"]) {
    expect((await why(image, NO_REASON, { ask: fromHere })).notes).toContain("was not asked");
  }
  expect(mock.registry.requests).toEqual([]);
});

test.each([
  ["shop/web:v3", "tag-not-found", "nearest tags are v2."],
  ["shop/api:v2", "repository-not-found-or-denied", "no image stream shop/api"],
  ["shop/web:v2", "unknown", "does list this image"],
])("OpenShift's own registry is judged by its image streams: %s", async (name, cause, note) => {
  const tags = [
    { tag: "v2", items: [{ image: "sha256:2" }] },
    { tag: "v3", items: null },
  ];
  const state = { waiting: { reason: "ImagePullBackOff" } };
  const pod = object("Pod", "web", podFields(`docker-registry.default.svc:5000/${name}`, state));
  const reader = new ClusterReader(clusterOf([pod, object("ImageStream", "web", { status: { tags } })]));
  const [finding] = (await diagnoseLive(reader, {}, queryStreamsFirst(reader, fromHere))).findings;
  expect([finding.cause, finding.notes.join(" ")]).toEqual([cause, expect.stringContaining(note)]);
});
