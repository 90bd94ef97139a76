import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { resolveHolds } from "#core/images/holds";
import { Pods, Secrets } from "#core/kinds/kubernetes";
import { DeploymentConfigs } from "#core/kinds/served";
import { KubeClient } from "#core/kube/client";
import { Cluster } from "#core/kube/cluster";
import { kubeconfigFile } from "#core/kube/testing/kubeconfig";
import { nameHolders } from "#runtime/auth/hold-visibility";
import { followSources } from "../refresh.ts";
import { APP, bareContext, ONE, TWO } from "../testing/bare-context.ts";
import { ListingServer } from "../testing/listing-server.ts";

const web = (digest) => ({ metadata: { namespace: "prod", name: "web" }, spec: { image: `${APP}@${digest}` } });

async function twoClusters() {
  const [bare, own, east] = await Promise.all([bareContext(), ListingServer.start(), ListingServer.start()]);
  const { context, repository } = bare;
  const kube = new KubeClient({ server: own.url });
  onTestFinished(async () => {
    await kube.close();
    own.close();
    east.close();
  });
  const kubeconfig = kubeconfigFile({}, { server: east.url });
  own.resources.set(podsOf(own), [web(ONE)]);
  east.resources.set(podsOf(east), [web(TWO)]);
  const holds = () => resolveHolds(context.store.db, repository, context.store.now());
  return {
    context,
    own,
    east,
    holds,
    held: async () => (await holds()).map(({ holder, digest }) => `${holder.cluster ?? "own"} ${digest}`).sort(),
    start: (outlook = {}) =>
      followSources(context, new Cluster(kube, context.log, context.signal), {
        further: [{ name: "east", kubeconfig }],
        ...outlook,
      }),
  };
}

const podsOf = (api) => [...api.resources.keys()].find(({ kind }) => kind === Pods.kind);
const BOTH = [`east ${TWO}`, `own ${ONE}`];

test("objects of the same name in two clusters hold and release apart", async () => {
  const { start, own, east, held } = await twoClusters();
  const refresh = await start();
  await refresh();
  expect(await held()).toEqual(BOTH);

  own.resources.set(podsOf(own), []);
  await refresh();
  expect(await held()).toEqual([`east ${TWO}`]);

  east.resources.set(podsOf(east), []).set(DeploymentConfigs, [web(ONE)]);
  await refresh();
  expect(await held()).toEqual([`east ${ONE}`]);
});

test("a cluster that is down stops removals until it is excused by name, and keeps its holds", async () => {
  const { start, east, held } = await twoClusters();
  await (await start())();
  east.close();
  const refresh = await start({ ignored: ["cluster"] });
  await expect(refresh()).rejects.toThrow(/cluster east: cannot see the cluster: .* add cluster\/east to retention/);
  await (await start({ ignored: ["cluster/east"] }))();
  expect(await held()).toEqual(BOTH);
});

test("a resource that is refused is excused for its own cluster only", async () => {
  const { start, east } = await twoClusters();
  east.resources.set(Secrets, []);
  east.fault = (path) => (path.endsWith("/secrets") ? 403 : undefined);
  await expect((await start({ ignored: ["secrets"] }))()).rejects.toThrow("add cluster/east/secrets to");
  await (await start({ ignored: ["cluster/east/secrets"] }))();
});

test("another cluster behind the same name releases nothing", async () => {
  const { start, east, held } = await twoClusters();
  await (await start())();
  east.identity = randomUUID();
  east.resources.set(podsOf(east), []);
  await expect((await start())()).rejects.toThrow("is another cluster than before");
  expect(await held()).toEqual(BOTH);
});

test("a cluster that is dropped from the configuration holds until that is confirmed", async () => {
  const { start, held } = await twoClusters();
  await (await start())();
  await expect((await start({ further: [] }))()).rejects.toThrow("cluster east: it was watched before");
  expect(await held()).toEqual(BOTH);

  await (await start({ further: [], ignored: ["cluster/east"] }))();
  expect(await held()).toEqual([`own ${ONE}`]);
  await (await start({ further: [] }))();
});

test("the right to list a project shows nothing of the namespace of its name in another cluster", async () => {
  const { start, holds, context } = await twoClusters();
  await (await start())();
  const user = { name: "dana", groups: [] };
  const seenWith = async (allows) => nameHolders({ ...context.authority, allows }, user, await holds());
  expect(await seenWith(async (_, { namespace }) => namespace === "prod")).toBe(
    "Pod prod/web and 1 that you may not see",
  );
  expect(await seenWith(async () => true)).toContain("Pod prod/web in cluster east");
});
