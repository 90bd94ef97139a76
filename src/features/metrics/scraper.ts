import type { Node } from "kubernetes-types/core/v1.js";
import { Nodes } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import { hostAndPort } from "#core/support/address";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { periodically } from "#core/support/periodic";
import { parseSamples, type SamplePair, withSample } from "./samples.ts";

const INTERVAL_MS = 10 * SECOND;
const TIMEOUT_MS = 5 * SECOND;
const KUBELET_PORT = 10_250;

/** The latest samples of each node that answers, by the node's name. */
export type NodeSamples = ReadonlyMap<string, ReadonlyMap<string, SamplePair>>;

/** Asks every kubelet for its figures, again and again, and keeps the result current. */
export function scrapeKubelets(cluster: Cluster, insecure: boolean): NodeSamples {
  const nodes = cluster.informer(Nodes);
  const samples = new Map<string, Map<string, SamplePair>>();
  /** The last error for each node, so that it is logged once. */
  const problems = new Map<string, string>();
  nodes.onChange((node, gone) => {
    if (gone) for (const known of [samples, problems]) known.delete(keyOf(node).name);
  });

  async function scrape(node: Node): Promise<void> {
    const { name } = keyOf(node);
    const kubelet = cluster.kube.at(kubeletUrl(node), insecure);
    try {
      const options = { accept: "text/plain", signal: AbortSignal.timeout(TIMEOUT_MS) };
      const latest = parseSamples(await kubelet.request<string>("GET", "/metrics/resource", options));
      const before = samples.get(name);
      samples.set(name, new Map([...latest].map(([id, sample]) => [id, withSample(before?.get(id), sample)])));
      problems.delete(name);
    } catch (error) {
      samples.delete(name);
      if (problems.get(name) !== messageOf(error)) cluster.log.warn(`no metrics from ${name}: ${messageOf(error)}`);
      problems.set(name, messageOf(error));
    } finally {
      await kubelet.close();
    }
  }

  void periodically(cluster, "reading the kubelets", INTERVAL_MS, () => Promise.all(nodes.list().map(scrape)));
  return samples;
}

function kubeletUrl({ metadata, status }: Node): string {
  const address = status?.addresses?.find(({ type }) => type === "InternalIP")?.address ?? metadata?.name ?? "";
  return `https://${hostAndPort(address, status?.daemonEndpoints?.kubeletEndpoint?.Port || KUBELET_PORT)}`;
}
