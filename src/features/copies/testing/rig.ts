import { expect, onTestFinished } from "vitest";
import { Blobs } from "#core/images/blobs";
import { digestOf } from "#core/images/digest";
import type { ImageFixture } from "#core/images/testing/content";
import type { Cluster } from "#core/kube/cluster";
import { Informer } from "#core/kube/informer";
import { FileBlobStore } from "#core/store/file-blob-store";
import { scratchFolder } from "#core/support/testing/scratch";
import { parseConfig } from "#runtime/config/config";
import { runOnLeader } from "#runtime/controller/leader";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { bareContext } from "#services/holds/testing/bare-context";
import { Budget } from "../budget.ts";
import { Copies } from "../copies.ts";
import { startCopyController } from "../copy-controller.ts";
import { readRecord, updateRecord } from "../records.ts";

/** The copy controller on a real store, with a mock registry, and with one node and some Secrets for a cluster. */
export async function copyRig(settings: object = {}, { isListed = true } = {}) {
  const mock = await MockRegistry.start();
  onTestFinished(() => mock.close());
  const findNamespace = async (name: string) => ({ metadata: { name, uid: `uid-${name}` } });
  const { context, registry } = await bareContext({ findNamespace });
  const { store, log, signal } = context;
  // The controller's timers run in real time.
  Object.defineProperty(registry, "now", { get: Date.now });
  const blobs = new Blobs(store, await FileBlobStore.open(scratchFolder()));

  const labels = { "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
  const source = {
    name: "nodes",
    async *pages() {
      yield {
        metadata: { resourceVersion: "1" },
        items: [{ metadata: { name: "node", resourceVersion: "1", labels } }],
      };
    },
    async *watch() {},
  };
  const nodes = new Informer(source, log);
  void nodes.run(signal);
  /** The password that each project has for the mock. */
  const logins = new Map<string, string>();
  const list = async (_: unknown, { namespace = "" }) => {
    const auths = { [mock.host]: { username: "owner", password: logins.get(namespace) } };
    return { items: [{ data: { ".dockerconfigjson": btoa(JSON.stringify({ auths })) } }] };
  };
  const cluster = { informer: () => nodes, kube: { list, find: async () => undefined } } as unknown as Cluster;

  const credentials = { username: "owner", password: "secret" };
  const outside = new OutsideRegistries(isListed ? { [mock.host]: { insecure: true, credentials } } : {});
  const copies = new Copies(context, cluster, outside, parseConfig(JSON.stringify({ copies: settings }), "").copies);
  const budget = new Budget(context, blobs, copies.settings.budget);
  runOnLeader(context, undefined, [(leader) => startCopyController(leader, cluster, { copies, blobs, budget })]);

  const keyOf = (name: string, project: string) => ({ project, image: `${mock.host}/${name}` });
  const user = { resource: "deployments.apps", kind: "Deployment", name: "web", workload: "Deployment/web" };
  const statusOf = async (name: string, project = "shop") => {
    const record = await readRecord(store.db, keyOf(name, project));
    return record && copies.statusOf(record);
  };

  function publish(name: string, content: ImageFixture): void {
    const [repository, tag] = name.split(":");
    for (const child of content.children) publish(repository ?? "", child);
    for (const blob of content.blobs) mock.content.set(`/v2/${repository}/blobs/${digestOf(blob)}`, blob);
    for (const reference of [tag ?? [], content.digest].flat())
      mock.content.set(`/v2/${repository}/manifests/${reference}`, content.bytes);
  }

  return {
    ...{ mock, context, store, blobs, copies, budget, logins, publish, statusOf },
    need: (name: string, project = "shop") =>
      updateRecord(store, keyOf(name, project), () => ({ users: [user] }), { create: true }),
    release: (name: string, project = "shop") => updateRecord(store, keyOf(name, project), () => ({ users: [] })),
    repositoryOf: (name: string, project = "shop") => copies.repositoryOf(keyOf(name, project)),
    awaitStatus: (name: string, status: object, project = "shop") =>
      expect.poll(() => statusOf(name, project), { timeout: 20_000, interval: 20 }).toMatchObject(status),
  };
}
