import { expect, onTestFinished, test, vi } from "vitest";
import { Nodes, Pods } from "#core/kinds/kubernetes";
import { KubeClient } from "#core/kube/client";
import { Cluster } from "#core/kube/cluster";
import { bareContext } from "#services/holds/testing/bare-context";
import { ListingServer } from "#services/holds/testing/listing-server";
import { CONFIG_NAME } from "./names.ts";
import { situationReader } from "./situation-reader.ts";

test("only the pods of DeploymentConfigs are cached, with the containers that a diagnosis reads", async () => {
  const { log, signal } = (await bareContext()).context;
  const api = await ListingServer.start();
  const kube = new KubeClient({ server: api.url });
  onTestFinished(() => kube.close().then(() => api.close()));
  const pod = (name, annotations) => ({
    metadata: { namespace: "team", name, annotations, resourceVersion: "1" },
    spec: { nodeName: "one", containers: [{ name: "app" }] },
    status: { phase: "Running" },
  });
  const own = pod("web-1-abcde", { [CONFIG_NAME]: "web" });
  api.resources.set(Nodes, []);
  api.resources.set([...api.resources.keys()].find(({ kind }) => kind === Pods.kind) ?? Pods, [own, pod("other")]);
  const cluster = new Cluster(kube, log, signal);
  const informer = vi.spyOn(cluster, "informer");

  const reader = situationReader(cluster, Date.now);
  await Promise.all(reader.watches.map((start) => start(() => undefined, signal)));
  expect(informer.mock.results.flatMap(({ value }) => value.list())).toMatchObject([own]);
  expect((await reader.situationOf({ metadata: { namespace: "team", name: "web" } }, [])).pods).toMatchObject([own]);
});
