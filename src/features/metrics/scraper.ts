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

/** Asks every kubelet for its figures, again and again. A node that does not answer has none. */
export class Scraper {
  readonly #cluster: Cluster;
  readonly #insecure: boolean;
  readonly #samples = new Map<string, Map<string, SamplePair>>();
  /** The last error for each node, so that it is logged once. */
  readonly #problems = new Map<string, string>();

  constructor(cluster: Cluster, { insecureKubelets }: { insecureKubelets: boolean }) {
    const nodes = cluster.informer(Nodes);
    this.#cluster = cluster;
    this.#insecure = insecureKubelets;
    nodes.onChange((node, gone) => {
      if (gone) for (const known of [this.#samples, this.#problems]) known.delete(keyOf(node).name);
    });
    const scrapeAll = () => Promise.all(nodes.list().map((node) => this.#scrape(node)));
    void periodically(cluster, "reading the kubelets", INTERVAL_MS, scrapeAll);
  }

  samplesOn(node: string): ReadonlyMap<string, SamplePair> | undefined {
    return this.#samples.get(node);
  }

  async #scrape(node: Node): Promise<void> {
    const { name } = keyOf(node);
    const kubelet = this.#cluster.kube.at(kubeletUrl(node), this.#insecure);
    try {
      const text = await kubelet.request<string>("GET", "/metrics/resource", {
        accept: "text/plain",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const before = this.#samples.get(name);
      this.#samples.set(
        name,
        new Map([...parseSamples(text)].map(([id, sample]) => [id, withSample(before?.get(id), sample)])),
      );
      this.#problems.delete(name);
    } catch (error) {
      this.#samples.delete(name);
      if (this.#problems.get(name) !== messageOf(error))
        this.#cluster.log.warn(`no metrics from ${name}: ${messageOf(error)}`);
      this.#problems.set(name, messageOf(error));
    } finally {
      await kubelet.close();
    }
  }
}

function kubeletUrl({ metadata, status }: Node): string {
  const address = status?.addresses?.find(({ type }) => type === "InternalIP")?.address ?? metadata?.name ?? "";
  return `https://${hostAndPort(address, status?.daemonEndpoints?.kubeletEndpoint?.Port || KUBELET_PORT)}`;
}
