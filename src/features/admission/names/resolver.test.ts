import type { Pod, Secret } from "kubernetes-types/core/v1.js";
import { Registry as Metrics } from "prom-client";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { parseReference } from "#core/images/reference";
import { INTERNAL_REGISTRY, RegistryNames, type ShortNames } from "#core/images/registry-names";
import { openTestStore } from "#core/store/testing/test-store";
import { createLogger } from "#runtime/config/logger";
import type { Context } from "#runtime/controller/context";
import { imageOf } from "#server/testing/test-server";
import { publish } from "#services/streams/testing/upstream";
import { ORIGINAL_IMAGES, resolvePodNames } from "./pod-names.ts";
import { type NameRequest, NameResolver } from "./resolver.ts";
import { FAULTS, SearchedRegistry } from "./testing/searched-registry.ts";

const PUBLISHED = "127.0.0.1:8443";
const faults = Object.keys(FAULTS) as (keyof typeof FAULTS)[];
let context: Context;
let first: SearchedRegistry;
let second: SearchedRegistry;

beforeEach(async () => {
  [first, second] = await Promise.all([SearchedRegistry.start(), SearchedRegistry.start()]);
  const image = await imageOf("any");
  for (const tag of ["latest", "v3"]) await publish(first.mock, `team/app:${tag}`, image);
  for (const name of ["team/app:latest", "team/app:v9", "team/other:v1"]) await publish(second.mock, name, image);
  second.requests.length = 0;
  context = {
    store: await openTestStore(),
    names: new RegistryNames({ internal: INTERNAL_REGISTRY, published: PUBLISHED, others: [] }),
    findNamespace: async (name) => ({ metadata: { name, uid: `uid-of-${name}` } }),
    authority: { authenticate: async () => undefined, allows: async () => true },
    log: createLogger("error"),
    metrics: new Metrics(),
    signal: new AbortController().signal,
  };
});
afterEach(() => Promise.all([first.mock.close(), second.mock.close(), context.store.close()]));

/** Each is a server that has just started, with nothing but the store to go by. */
function resolverWith(settings: Partial<ShortNames> = {}): NameResolver {
  const search = [first.mock.host, second.mock.host];
  const registries = Object.fromEntries(search.map((host) => [host, { insecure: true }]));
  return new NameResolver(context, { shortNames: { search, aliases: {}, ...settings }, registries });
}

function resolve(name: string, asker: Partial<NameRequest> = {}, settings?: Partial<ShortNames>) {
  return resolverWith(settings).resolve(parseReference(name), {
    project: "shop",
    anyStream: false,
    binding: true,
    deadline: performance.now() + 20_000,
    maySee: async () => true,
    secrets: async () => [],
    ...asker,
  });
}

test("the first registry that has the repository owns every tag of it", async () => {
  expect((await resolve("team/app")).image).toBe(`${first.mock.host}/team/app`);
  expect(await resolve("team/app:v9", { project: "new" })).toMatchObject({
    missing: true,
    problem: `${first.mock.host}/team/app has no tag v9. The nearest tags are: v3, latest`,
  });
  expect(second.requests).toEqual([]);
});

test("a definite answer that there is no such repository moves on", async () => {
  const { image, steps } = await resolve("team/other:v1");
  expect(image).toBe(`${second.mock.host}/team/other:v1`);
  expect(steps.map(({ outcome }) => outcome)).toEqual(["skipped", "skipped", "no-repository", "found"]);
  expect((await resolve("nobody/has")).problem).toContain("none of the registries");
});

test.each(faults)("%s stops the search, and is not remembered", async (fault) => {
  first.fault = fault;
  const { image, problem, missing } = await resolve("team/other:v1");
  expect([image, missing, second.requests]).toEqual([undefined, false, []]);
  expect(problem).toContain(`cannot tell whether ${first.mock.host}/team/other has it`);

  first.fault = undefined;
  expect((await resolve("team/other:v1")).image).toBe(`${second.mock.host}/team/other:v1`);
});

test("a search that runs out of time stops too", async () => {
  expect((await resolve("team/other:v1", { deadline: 0 })).problem).toContain("did not answer in time");
});

test.each(faults)("%s blocks no name that the project has used, under any tag", async (fault) => {
  await resolve("team/app:v3");
  first.fault = fault;
  expect((await resolve("team/app:latest")).image).toBe(`${first.mock.host}/team/app:latest`);
  expect((await resolve("team/app:latest", { project: "another" })).image).toBeUndefined();
  expect(second.requests).toEqual([]);
});

test("a name stays with its owner until it is forgotten, or the owner leaves the search", async () => {
  await resolve("team/other:v1");
  await publish(first.mock, "team/other:v1", await imageOf("squatter"));
  expect((await resolve("team/other:v1")).image).toContain(second.mock.host);
  expect((await resolve("team/other:v1", {}, { search: [first.mock.host] })).image).toContain(first.mock.host);

  first.mock.content.clear();
  expect((await resolve("team/other:v1")).problem).toContain("berth resolve --forget team/other");
  await resolverWith().forget("shop", parseReference("team/other"));
  expect((await resolve("team/other:v1")).image).toContain(second.mock.host);
});

test("a dry run remembers nothing", async () => {
  await resolve("team/app", { binding: false });
  first.fault = "outage";
  expect((await resolve("team/app")).image).toBeUndefined();
});

test("a registry is asked with the pod's pull secrets", async () => {
  first.login = "team:secret";
  const auths = { [first.mock.host]: { auth: btoa(first.login) } };
  const secret: Secret = { data: { ".dockerconfigjson": btoa(JSON.stringify({ auths })) } };
  expect((await resolve("team/app")).problem).toContain("(401)");
  expect((await resolve("team/app", { secrets: async () => [secret] })).image).toBe(`${first.mock.host}/team/app`);
});

test("an alias comes before the search, and with no configuration a name passes", async () => {
  const aliases = { "team/app": `${second.mock.host}/team/other` };
  expect((await resolve("team/app:v1", {}, { aliases })).image).toBe(`${second.mock.host}/team/other:v1`);
  expect((await resolve("constructor:v1", {}, { search: [] })).image).toBe("constructor:v1");
});

describe("a pod", () => {
  const podWith = (image: string, metadata = {}): Pod => ({ metadata, spec: { containers: [{ name: "web", image }] } });
  async function admit(object: Pod, oldObject?: Pod): Promise<Pod> {
    const puller = { project: "shop", account: "default", secrets: async () => [] };
    const user = { name: "ann", groups: [] };
    const admission = { operation: "CREATE" as const, object, oldObject, user, dryRun: false, warn: () => undefined };
    await resolvePodNames(context, resolverWith(), puller, admission);
    return object;
  }

  test("gets full names in every place that has one, and keeps the originals", async () => {
    const volume = { name: "data", image: { reference: "team/other:v1" } };
    const spec = {
      initContainers: [{ name: "init", image: `localhost:8443/shop/tool:v1` }],
      containers: [
        { name: "web", image: "team/app:v3" },
        { name: "far", image: "Example.com/a" },
        { name: "odd", image: "A B" },
      ],
      volumes: [volume],
    };
    const pod = await admit({ spec });
    expect([...spec.initContainers, ...spec.containers].map(({ image }) => image)).toEqual([
      `${INTERNAL_REGISTRY}/shop/tool:v1`,
      `${first.mock.host}/team/app:v3`,
      "Example.com/a",
      "A B",
    ]);
    expect(volume.image.reference).toBe(`${second.mock.host}/team/other:v1`);
    const originals = { init: "localhost:8443/shop/tool:v1", web: "team/app:v3", "volumes/data": "team/other:v1" };
    expect(JSON.parse(pod.metadata?.annotations?.[ORIGINAL_IMAGES] ?? "")).toEqual(originals);
    expect(await admit(structuredClone(pod))).toEqual(pod);
  });

  test("keeps its image when its manifest is applied again, and loses the original with the image", async () => {
    const before = await admit(podWith("team/app:v3"));
    first.mock.content.clear();
    expect(await admit(podWith("team/app:v3", before.metadata), before)).toEqual(before);
    expect((await admit(podWith("example.com/a", before.metadata), before)).metadata?.annotations).toEqual({});
  });
});
