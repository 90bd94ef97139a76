import type { NetworkPolicy } from "kubernetes-types/networking/v1.js";
import { groupBy, sum } from "#core/support/collections";
import { matches, type Network, type NetworkPod } from "./network.ts";

export type Direction = "Ingress" | "Egress";

/** Isolated pods of one namespace that get the same rules, since they have the same policies and named ports. */
export interface PodGroup {
  readonly namespace: string;
  readonly addresses: string[];
  readonly ports: NetworkPod["ports"];
  readonly policies: NetworkPolicy[];
}

/** Every new pod waits while all rules load, so those of one namespace are bounded. */
export const MAX_ENTRIES = 20_000;

export function groupsOf(network: Network, direction: Direction): PodGroup[] {
  const isolating = network.policies.filter(({ spec }) => spec?.policyTypes?.includes(direction));
  const policiesIn = groupBy(isolating, ({ metadata }) => metadata?.namespace);
  const groups = new Map<string, PodGroup>();
  for (const { address, namespace, labels, ports } of network.pods) {
    const candidates = policiesIn.get(namespace) ?? [];
    const selects = candidates.map(({ spec }) => labels !== undefined && matches(spec?.podSelector ?? {}, labels));
    const policies = candidates.filter((_, index) => selects[index]);
    // A pod whose labels are unknown may be selected by any policy, so it is isolated and allowed nothing.
    if ((labels ? policies : candidates).length === 0) continue;
    const key = JSON.stringify([namespace, selects, ports]);
    const group = groups.get(key) ?? { namespace, addresses: [], ports, policies };
    groups.set(key, group);
    group.addresses.push(address);
  }
  return [...groups.values()];
}

/** The namespaces with more than `MAX_ENTRIES` in this direction. Their isolated pods are allowed nothing. */
export function oversized(groups: PodGroup[], direction: Direction): string[] {
  const sizeOf = ({ policies }: PodGroup) => sum(policies.map((policy) => entriesOf(policy, direction)));
  return [...groupBy(groups, ({ namespace }) => namespace)]
    .filter(([, own]) => sum(own.map(sizeOf)) > MAX_ENTRIES)
    .map(([namespace]) => namespace);
}

/** Each rule, port, peer and exception is one entry. */
function entriesOf({ spec }: NetworkPolicy, direction: Direction): number {
  const rules =
    direction === "Ingress"
      ? spec?.ingress?.map(({ from, ports }) => ({ peers: from, ports }))
      : spec?.egress?.map(({ to, ports }) => ({ peers: to, ports }));
  const sizes = (rules ?? []).map(
    ({ peers = [], ports = [] }) =>
      1 + ports.length + sum(peers.map(({ ipBlock }) => 1 + (ipBlock?.except?.length ?? 0))),
  );
  return sum(sizes);
}
