import { LRUCache } from "lru-cache";
import { ConfigMaps } from "#core/kinds/kubernetes";
import { KubeClient } from "#core/kube/client";
import { Cluster } from "#core/kube/cluster";
import { identityOf } from "#core/kube/identity";
import type { Connection } from "#core/kube/kubeconfig";
import { readSetting, writeSetting } from "#core/store/settings";
import type { Store } from "#core/store/store";
import { HOUR, MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { waitFor } from "#core/support/wait";
import { adoptStoredNamespaces } from "#features/projects/adoption";
import type { Definitions } from "#runtime/api/json-schema";
import { FRONT_PROXY_CONFIG, type FrontProxy, parseFrontProxy } from "#runtime/auth/front-proxy";
import type { ServerOptions } from "./options.ts";

/** The server's tie to a cluster. */
export interface Attachment {
  cluster: Cluster;
  /** How to recognize the API server; it follows the cluster's changes. */
  frontProxy: FrontProxy;
  onFrontProxyChange(listener: (proxy: FrontProxy) => void): void;
  kubernetesDefinitions(): Promise<Definitions>;
}

/** Waits for the cluster, which may be starting too, and ties the store to it. */
export async function attach(
  connection: Connection,
  store: Store,
  { mode, log, config }: ServerOptions,
  signal: AbortSignal,
): Promise<Attachment> {
  const kube = new KubeClient(connection);
  signal.addEventListener("abort", () => void kube.close());
  log.info(`waiting for the cluster at ${kube.server}`);
  const patience = { timeoutMs: 2 * MINUTE, signal };
  const frontProxy = await waitFor(
    "the cluster to say how it forwards requests",
    async () => parseFrontProxy(await kube.get(ConfigMaps, FRONT_PROXY_CONFIG)),
    patience,
  );
  await claimStore(store, kube);

  const cluster = new Cluster(kube, log, signal);
  await adoptStoredNamespaces({
    store,
    kube,
    log,
    inLocalCluster: mode === "local",
    aliases: config.registry.aliases,
  });
  const { namespace, name } = FRONT_PROXY_CONFIG;
  const definitions = new LRUCache<string, Definitions>({
    max: 1,
    ttl: HOUR,
    fetchMethod: async (path) =>
      (await kube.request<{ components: { schemas: Definitions } }>("GET", path)).components.schemas,
  });
  return {
    cluster,
    frontProxy,
    onFrontProxyChange(listener) {
      cluster.informer(ConfigMaps, { namespace, fieldSelector: `metadata.name=${name}` }).onChange((config) => {
        listener(Object.assign(frontProxy, parseFrontProxy(config)));
      });
    },
    kubernetesDefinitions: () => definitions.forceFetch("/openapi/v3/api/v1"),
  };
}

/** Another cluster's workloads would hold nothing, and a prune would take their images. */
async function claimStore(store: Store, kube: KubeClient): Promise<void> {
  const uid = await identityOf(kube);
  await store.write(async ({ db }) => {
    const owner = await readSetting(db, "cluster");
    if (owner === undefined) await writeSetting(db, "cluster", uid);
    else if (owner !== uid) throw new Failure(`this store serves another cluster than the one at ${kube.server}`);
  });
}
