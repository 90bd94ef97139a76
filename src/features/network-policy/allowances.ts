import type { ContainerPort } from "kubernetes-types/core/v1.js";
import type { NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort } from "kubernetes-types/networking/v1.js";
import { groupBy } from "#core/support/collections";
import { type Direction, groupsOf, oversized, type PodGroup } from "./groups.ts";
import { type Listener, type Network, selectedBy } from "./network.ts";
import { includes, merge, type Range, rangesOf, single } from "./ranges.ts";

/** Connections that a pod may take or make, with every selector and name resolved. What is absent is not limited. */
export interface Allowance {
  readonly peers?: readonly Range[];
  readonly protocol?: string;
  readonly ports?: readonly [first: number, last: number];
}

/** Some isolated pods, and all that each of them is allowed. */
export interface Isolation {
  readonly addresses: string[];
  readonly allowed: Allowance[];
}

/** What a policy allows a group of the pods that it selects. */
type AllowancesOf = (group: PodGroup) => Allowance[];

export function isolationsOf(network: Network, direction: Direction): Isolation[] {
  const groups = groupsOf(network, direction);
  const closed = oversized(groups, direction);
  const resolved = new Map<NetworkPolicy, AllowancesOf>();
  const resolve = (policy: NetworkPolicy) => {
    const known = resolved.get(policy) ?? (direction === "Ingress" ? resolveIngress : resolveEgress)(policy, network);
    resolved.set(policy, known);
    return known;
  };
  return groups.map((group) => ({
    addresses: group.addresses,
    allowed: closed.includes(group.namespace) ? [] : group.policies.flatMap((policy) => resolve(policy)(group)),
  }));
}

function resolveIngress(policy: NetworkPolicy, network: Network): AllowancesOf {
  const rules = (policy.spec?.ingress ?? []).map(({ from = [], ports = [] }) => {
    const platform = standInsOf(from, policy, network).flatMap(({ sources = [] }) => sources);
    return { ports, peers: from.length > 0 ? merge([...addressesOf(from, policy, network), ...platform]) : undefined };
  });
  return (group) =>
    rules.flatMap(({ peers, ports }) => [
      ...byNumber(peers, ports),
      ...group.ports.filter((port) => isNamed(port, ports)).map((port) => onePort(peers, port, port.containerPort)),
    ]);
}

function resolveEgress(policy: NetworkPolicy, network: Network): AllowancesOf {
  const allowances = (policy.spec?.egress ?? []).flatMap(({ to = [], ports = [] }) => {
    const peers = to.length > 0 ? merge(addressesOf(to, policy, network)) : undefined;
    const standIns = peers ? standInsOf(to, policy, network) : network.standIns;
    const listeners = standIns.flatMap(({ listeners = [] }) => listeners).filter((one) => isListed(one, ports));
    return [
      ...byNumber(peers, ports),
      ...byNameOnPeers(peers, ports, network.pods),
      ...listeners.map((listener) => onePort([single(listener.address)], listener, listener.port)),
    ];
  });
  return () => allowances;
}

function namespaceOf({ metadata }: NetworkPolicy): string {
  return metadata?.namespace ?? "";
}

/** The addresses of the peers' blocks and pods. */
function addressesOf(peers: NetworkPolicyPeer[], policy: NetworkPolicy, { pods, namespaces }: Network): Range[] {
  return peers.flatMap((peer) =>
    peer.ipBlock
      ? rangesOf(peer.ipBlock)
      : selectedBy(peer, namespaceOf(policy), pods, namespaces).map(({ address }) => single(address)),
  );
}

function standInsOf(peers: NetworkPolicyPeer[], policy: NetworkPolicy, { standIns, namespaces }: Network) {
  return peers.flatMap((peer) => selectedBy(peer, namespaceOf(policy), standIns, namespaces));
}

/** What a rule allows apart from its named ports. */
function byNumber(peers: Allowance["peers"], ports: NetworkPolicyPort[]): Allowance[] {
  if (ports.length === 0) return [{ peers }];
  return ports.flatMap(({ protocol = "TCP", port, endPort }): Allowance[] => {
    if (typeof port === "string") return [];
    return [{ peers, protocol, ports: port === undefined ? undefined : [port, endPort ?? port] }];
  });
}

/** A name may stand for another number on each pod. */
function byNameOnPeers(peers: Allowance["peers"], ports: NetworkPolicyPort[], pods: Network["pods"]): Allowance[] {
  const targets = pods
    .flatMap(({ address, ports: own }) => own.filter((port) => isNamed(port, ports)).map((port) => ({ address, port })))
    .filter(({ address }) => !peers || includes(peers, address));
  return [...groupBy(targets, ({ port }) => `${port.protocol} ${port.containerPort}`).values()].flatMap((alike) => {
    const addresses = merge(alike.map(({ address }) => single(address)));
    return alike.slice(0, 1).map(({ port }) => onePort(addresses, port, port.containerPort));
  });
}

function onePort(peers: Allowance["peers"], { protocol = "TCP" }: ContainerPort, number: number): Allowance {
  return { peers, protocol, ports: [number, number] };
}

function isNamed({ name, protocol: own = "TCP" }: ContainerPort, ports: NetworkPolicyPort[]): boolean {
  return name !== undefined && ports.some(({ protocol = "TCP", port }) => port === name && protocol === own);
}

function isListed(listener: Listener, ports: NetworkPolicyPort[]): boolean {
  const covers = ({ protocol = listener.protocol, ports: [first, last] = [0, 65_535] }: Allowance) =>
    protocol === listener.protocol && [listener.port, listener.containerPort].some((n) => first <= n && n <= last);
  return isNamed(listener, ports) || byNumber(undefined, ports).some(covers);
}
