import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { deleteTags } from "#core/images/delete";
import { INTERNAL_REGISTRY, RegistryNames } from "#core/images/registry-names";
import { ensureStream, moveTags, streamTable } from "#core/images/streams";
import { ACTOR } from "#core/images/testing/bare-registry";
import { image } from "#core/images/testing/content";
import { Nodes, Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { qualifiedName } from "#core/kinds/objects";
import { WORKLOAD_TYPES } from "#core/kinds/workloads";
import { KubeClient } from "#core/kube/client";
import { Cluster } from "#core/kube/cluster";
import { ObjectTable } from "#core/store/objects";
import { imageNamesOf } from "#features/admission/names/index";
import { followSources } from "#services/holds/refresh";
import { bareContext } from "#services/holds/testing/bare-context";
import { ListingServer } from "#services/holds/testing/listing-server";
import { BerthRegistry } from "./berth-registry.ts";
import { Checker } from "./checker.ts";
import { needsOf } from "./needs.ts";
import { CHECKED_TYPES } from "./workloads.ts";

const STREAMS = ["app", "base"];
const VERSIONS = ["latest", "v1", "v2", "v3"];
const shortNames = { search: [INTERNAL_REGISTRY], aliases: { "acme/shop": "registry.example.test/team/base" } };
const names = new RegistryNames({
  internal: INTERNAL_REGISTRY,
  published: "127.0.0.1:8443",
  others: ["registry.example.test"],
  shortNames,
});
const contentOf = (stream, version) => image([stream, version]);

const imageName = fc
  .tuple(
    fc.constantFrom(...STREAMS),
    fc.constantFrom(...VERSIONS),
    fc.constantFrom("tag", "digest", "both", "neither"),
    fc.constantFrom("full", "searched", "stream", "alias", "reference"),
    fc.constantFrom(...names.all),
  )
  .map(([stream, version, suffix, style, host]) => {
    if (style === "reference") return `pointer:${version}`;
    const repository = { full: `${host}/team/${stream}`, searched: `team/${stream}`, stream, alias: "acme/shop" }[
      style
    ];
    const { digest } = contentOf(style === "alias" ? "base" : stream, version);
    return repository + { tag: `:${version}`, digest: `@${digest}`, both: `:other@${digest}`, neither: "" }[suffix];
  });

const PLACES = [
  (image) => ({ containers: [{ name: "main", image }] }),
  (image) => ({ containers: [], initContainers: [{ name: "init", image }] }),
  (image) => ({ containers: [], volumes: [{ name: "model", image: { reference: image } }] }),
];

const workload = fc.record({
  type: fc.constantFrom(...CHECKED_TYPES),
  place: fc.constantFrom(...PLACES),
  image: imageName,
});

function objectOf({ type, place, image }, index) {
  const metadata = { namespace: "team", name: `workload-${index}` };
  const spec = { replicas: 0, template: { spec: place(image) } };
  if (type.kind === "Pod") return { metadata, spec: place(image) };
  if (type.kind === "ControllerRevision") return { metadata, data: { spec } };
  return { metadata, spec: type.kind === "CronJob" ? { jobTemplate: { spec } } : spec };
}

/** Every version of every stream, and the stream `pointer`, whose tags pass on the names of `base`'s images. */
async function fill(registry) {
  const { store } = registry;
  for (const name of [...STREAMS, "pointer"]) {
    const repository = await registry.repository(name);
    const stream = await store.write(async (tx) =>
      streamTable.put(tx, { ...(await ensureStream(tx, repository)), spec: { lookupPolicy: { local: true } } }),
    );
    for (const tag of VERSIONS) {
      const target = { digest: null, source: `${INTERNAL_REGISTRY}/team/base@${contentOf("base", tag).digest}` };
      if (name === "pointer") await store.write((tx) => moveTags(tx, repository, stream, [[tag, target]], ACTOR));
      else await registry.push(repository, contentOf(name, tag), tag);
    }
  }
}

test("all that berth check calls needed outlasts the deletion of every tag, a prune and an emptied trash", {
  timeout: 180_000,
}, async () => {
  let freed = 0;
  let needed = 0;
  const property = fc.asyncProperty(fc.array(workload, { minLength: 1, maxLength: 4 }), async (workloads) => {
    const allowsAll = { authenticate: async (name) => ({ name, groups: [] }), allows: async () => true };
    const { context, registry } = await bareContext({ names, authority: allowsAll });
    const { store, log, signal } = context;
    await fill(registry);

    const api = await ListingServer.start();
    const kube = new KubeClient({ server: api.url });
    onTestFinished(() => kube.close().then(() => api.close()));
    for (const type of [Nodes, Secrets, ServiceAccounts]) api.resources.set(type, []);
    const needs = [];
    for (const [index, one] of workloads.entries()) {
      const object = objectOf(one, index);
      if (WORKLOAD_TYPES.includes(one.type)) api.resources.get(one.type).push(object);
      else await store.write((tx) => new ObjectTable(qualifiedName(one.type)).put(tx, object));
      needs.push(...needsOf(one.type, object, new Map()));
    }

    const imageNames = imageNamesOf(context, undefined, { shortNames, registries: {}, missing: "warn" });
    const resolveForPod = (reference, pod) => imageNames.resolveForPod(reference, { ...pod, maySee: async () => true });
    /** The images that a new node could pull, of those in this registry. */
    async function pullable() {
      const login = { auths: Object.fromEntries(names.all.map((host) => [host, { auth: btoa("user:token") }])) };
      const find = async (type) =>
        type === Secrets ? { data: { ".dockerconfigjson": btoa(JSON.stringify(login)) } } : null;
      const own = { bytes: { size: async () => undefined }, isAtOrigin: async () => false };
      const checker = new Checker({ view: { find }, berth: new BerthRegistry(context, own, resolveForPod) });
      const faults = await Promise.all(needs.map((need) => checker.check(need)));
      return needs
        .filter((_, index) => !/^(tag|digest)-not-found$/.test(faults[index]?.cause))
        .map(({ image }) => image);
    }

    const before = await pullable();
    for (const name of STREAMS) {
      const repository = await registry.repository(name);
      await store.write((tx) => deleteTags(tx, repository, VERSIONS, ACTOR));
    }
    await (await followSources(context, new Cluster(kube, log, signal)))();
    registry.now += 1;
    await registry.prune();
    freed += (await registry.emptyTrash()).flatMap(({ remove }) => remove).length;
    needed += before.length;
    expect(await pullable()).toEqual(before);
  });
  await fc.assert(property, { seed: 17, numRuns: 40 });
  expect(Math.min(freed, needed)).toBeGreaterThan(50);
});
