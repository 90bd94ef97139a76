import { isIP } from "node:net";
import type { Node } from "kubernetes-types/core/v1.js";
import { Nodes } from "#core/kinds/kubernetes";
import type { Cluster } from "#core/kube/cluster";
import { sameJson } from "#core/support/json";
import { startController, watch } from "#runtime/controller/controller";

/** Tells of the addresses at which a NodePort answers, and again whenever they change. A failure is retried. */
export function followNodeAddresses(cluster: Cluster, onChange: (addresses: string[]) => Promise<void>): void {
  const nodes = cluster.informer(Nodes);
  let told: string[] = [];
  async function reconcile(): Promise<undefined> {
    const addresses = nodes.list().flatMap(addressesOf).sort();
    if (!sameJson(addresses, told)) await onChange(addresses);
    told = addresses;
  }
  startController(cluster, { name: "node-addresses", watches: [watch(nodes, () => ({ name: "all" }))], reconcile });
}

export function addressesOf({ status }: Node): string[] {
  return (status?.addresses ?? []).map(({ address }) => address).filter(isIP);
}
