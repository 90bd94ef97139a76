import { describe, expect, onTestFinished, test } from "vitest";
import { deleteTags } from "#core/images/delete";
import { isTagHeld, resolveHolds } from "#core/images/holds";
import { PROJECT_LABEL } from "#core/images/projects";
import { INTERNAL_REGISTRY, RegistryNames } from "#core/images/registry-names";
import { ACTOR } from "#core/images/testing/bare-registry";
import { image } from "#core/images/testing/content";
import { ConfigMaps, Deployments, Namespaces, Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { qualifiedName } from "#core/kinds/objects";
import { KubeClient } from "#core/kube/client";
import { Cluster } from "#core/kube/cluster";
import { ObjectTable } from "#core/store/objects";
import { waitFor } from "#core/support/wait";
import { HoldKeeper } from "./hold-keeper.ts";
import { followSources } from "./refresh.ts";
import { holdStored, STORED_TYPES } from "./sources/stored-objects.ts";
import { APP, bareContext, NAMES } from "./testing/bare-context.ts";
import { ListingServer } from "./testing/listing-server.ts";

const OLD = image(["old"]);
const inParts = (namespace, name = namespace) => ({
  metadata: { namespace, name },
  data: { "values.yaml": `repository: ${APP}\ndigest: ${OLD.digest}` },
});

/** A cluster in which `pullers` may pull from the project `team`, and every namespace but `kube-system` is a project. */
async function attached(pullers = []) {
  const bare = await bareContext({
    authority: {
      authenticate: async (name) => ({ name, groups: [] }),
      allows: async ({ name }) => pullers.includes(name),
    },
    findNamespace: async (name) => ({
      metadata: { name, labels: name === "kube-system" ? {} : { [PROJECT_LABEL]: "" } },
    }),
  });
  const { context, registry, repository } = bare;
  await registry.push(repository, OLD);
  const api = await ListingServer.start();
  api.resources.set(ServiceAccounts, []).set(Secrets, []);
  const kube = new KubeClient({ server: api.url });
  onTestFinished(() => kube.close().then(() => api.close()));
  return { ...bare, api, refresh: await followSources(context, new Cluster(kube, context.log, context.signal)) };
}

describe("how far a guess reaches", () => {
  test("from a project, only to what one of its accounts or pull secrets may pull", async () => {
    const pullers = ["system:serviceaccount:by-account:flux", "a token"];
    const { api, refresh, holdersOf } = await attached(pullers);
    const login = { auths: { "docker-registry.default.svc:5000": { username: "any", password: "a token" } } };
    const data = { ".dockerconfigjson": btoa(JSON.stringify(login)) };
    api.resources
      .set(
        ConfigMaps,
        ["team", "stranger", "by-account", "by-secret", "kube-system"].map((one) => inParts(one)),
      )
      .set(
        ServiceAccounts,
        ["by-account", "stranger"].map((namespace) => ({ metadata: { namespace, name: "flux" } })),
      )
      .set(Secrets, [
        { metadata: { namespace: "by-secret", name: "login" }, type: "kubernetes.io/dockerconfigjson", data },
      ]);
    await refresh();
    expect(await holdersOf(OLD.digest)).toEqual(["by-account", "by-secret", "kube-system", "team"]);

    pullers.length = 0;
    await refresh();
    expect(await holdersOf(OLD.digest)).toEqual(["kube-system", "team"]);
  });

  test("a project's own description is the project's guess", async () => {
    const { api, refresh, holdersOf } = await attached();
    const described = (name) => ({ metadata: { name, annotations: { "openshift.io/description": OLD.digest } } });
    api.resources.set(Namespaces, ["stranger", "kube-system"].map(described));
    await refresh();
    expect(await holdersOf(OLD.digest)).toEqual(["kube-system"]);
  });

  test("if the rights cannot be learnt, the refresh fails and releases nothing", async () => {
    const { api, refresh, holdersOf } = await attached(["system:serviceaccount:prod:default"]);
    api.resources.set(ConfigMaps, [inParts("prod")]);
    await refresh();
    api.fault = (path) => (path.endsWith("/prod/serviceaccounts") ? 500 : undefined);
    await expect(refresh()).rejects.toThrow("cannot list configmaps");
    expect(await holdersOf(OLD.digest)).toEqual(["prod"]);
  });
});

test("an event of a workload's watch does not release what the sweep guessed", async () => {
  const { api, refresh, holdersOf, context } = await attached();
  api.resources.set(
    [...api.resources.keys()].find(({ kind }) => kind === "Deployment"),
    [inParts("team", "web")],
  );
  await refresh();
  const keeper = await HoldKeeper.open(context.store, { source: "cluster", resource: qualifiedName(Deployments) });
  const holder = { resource: qualifiedName(Deployments), kind: "Deployment", namespace: "team", name: "web" };
  const holds = [{ reference: { project: "team", stream: "app", tag: "v2" }, reason: "it starts pods from the image" }];
  await keeper.notice({ holder, uid: "uid", version: 2, holds });
  expect(await holdersOf(OLD.digest)).toEqual(["web"]);
});

test("a guess keeps a deleted tag resolving, until nothing has the word", async () => {
  const { api, refresh, registry, repository, context } = await attached();
  await registry.push(repository, OLD, "v1");
  await context.store.write((tx) => deleteTags(tx, repository, ["v1"], ACTOR));
  const valuesWith = (tag) => [{ metadata: { namespace: "team", name: "values" }, data: { repository: APP, tag } }];
  for (const tag of ["v1", "v2"]) {
    api.resources.set(ConfigMaps, valuesWith(tag));
    await refresh();
    expect(await isTagHeld(context.store.db, repository, "v1", registry.now)).toBe(tag === "v1");
  }
});

test("an object that has not changed holds a repository, a tag and an image that come later", async () => {
  const { api, refresh, registry, context } = await attached();
  const later = image(["later"]);
  const metadata = { namespace: "team", name: "values", uid: "uid", resourceVersion: "1" };
  api.resources.set(ConfigMaps, [{ metadata, data: { repository: "team/later", tag: "v1", pinned: later.digest } }]);
  async function held() {
    await refresh();
    const holds = await resolveHolds(context.store.db, await registry.repository("later"), registry.now);
    return holds.map(({ tag, digest }) => tag ?? digest).sort();
  }
  expect([await held(), await held()]).toEqual([[], []]);
  await registry.push(await registry.repository("later"), later);
  expect(await held()).toEqual([later.digest]);
  await registry.push(await registry.repository("later"), later, "v1");
  expect(await held()).toEqual([later.digest, "v1"]);
});

describe.each(STORED_TYPES)("a stored $kind", (type) => {
  const alias = "later.example.test";
  const withAlias = new RegistryNames({ internal: INTERNAL_REGISTRY, published: INTERNAL_REGISTRY, others: [alias] });
  const table = new ObjectTable(qualifiedName(type));
  const naming = (text) => ({ metadata: { namespace: "team", name: "stored", annotations: { text } } });

  test("gains its holds at the start after the registry gains an alias, and loses them with it", async () => {
    const { context, holdersOf } = await bareContext();
    await context.store.write(async (tx) =>
      holdStored(tx, type, await table.put(tx, naming(`${alias}/team/app@${OLD.digest}`)), NAMES),
    );
    expect(await holdersOf(OLD.digest)).toEqual([]);

    const refresh = await followSources({ ...context, names: withAlias }, undefined);
    await waitFor("the hold", async () => (await holdersOf(OLD.digest)).length > 0);
    await refresh();
    await (await followSources(context, undefined))();
    expect(await holdersOf(OLD.digest)).toEqual([]);
  });

  test("is searched for parts, and a refresh that finds nothing new writes nothing", async () => {
    const { context, holdersOf, refresh } = await attached();
    await context.store.write((tx) => table.put(tx, naming(`${APP}:v1 ${APP} ${OLD.digest}`)));
    await refresh();
    const { commits } = context.store;
    await refresh();
    expect([await holdersOf(OLD.digest), context.store.commits]).toEqual([["stored"], commits]);

    await context.store.write((tx) => table.remove(tx, { namespace: "team", name: "stored" }));
    await refresh();
    expect(await holdersOf(OLD.digest)).toEqual([]);
  });
});
