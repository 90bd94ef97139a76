import type { ContainerPort } from "kubernetes-types/core/v1.js";
import type { LabelSelector, LabelSelectorRequirement } from "kubernetes-types/meta/v1.js";
import type { NetworkPolicy, NetworkPolicyPeer } from "kubernetes-types/networking/v1.js";
import type { Range } from "./ranges.ts";

export type Labels = Readonly<Record<string, string>>;

/** A pod that has an address of its own. */
export interface NetworkPod {
  readonly address: string;
  readonly namespace: string;
  /** Absent for a pod that still runs, but of which Kubernetes no longer knows. */
  readonly labels?: Labels;
  readonly ports: readonly ContainerPort[];
}

/** A part of the platform that is a pod in OpenShift but none here. Selectors see it as that pod. */
export interface StandIn {
  readonly namespace: string;
  readonly namespaceLabels?: Labels;
  readonly labels: Labels;
  /** The addresses from which it connects to pods. */
  readonly sources?: readonly Range[];
  readonly listeners?: readonly Listener[];
}

/** A port of a stand-in. A policy may name it by its real `port`, or by the pod's `containerPort` or `name`. */
export interface Listener extends ContainerPort {
  readonly address: string;
  readonly port: number;
}

/** All that decides which connections are allowed. */
export interface Network {
  readonly policies: readonly NetworkPolicy[];
  readonly namespaces: ReadonlyMap<string, Labels>;
  readonly pods: readonly NetworkPod[];
  readonly standIns: readonly StandIn[];
}

/** Those of `candidates` that a peer selects, in a policy of the namespace `home`. */
export function selectedBy<T extends NetworkPod | StandIn>(
  { namespaceSelector, podSelector, ipBlock }: NetworkPolicyPeer,
  home: string,
  candidates: readonly T[],
  namespaces: Network["namespaces"],
): T[] {
  if (ipBlock) return [];
  const isInScope = (candidate: T) => {
    if (!namespaceSelector) return candidate.namespace === home;
    const labels = namespaces.get(candidate.namespace);
    if ("address" in candidate) return labels && matches(namespaceSelector, labels);
    const name = { "kubernetes.io/metadata.name": candidate.namespace };
    return matches(namespaceSelector, { ...labels, ...name, ...candidate.namespaceLabels });
  };
  return candidates.filter((one) => one.labels && isInScope(one) && matches(podSelector ?? {}, one.labels));
}

export function matches({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every((requirement) => meets(requirement, labels))
  );
}

function meets({ key, operator, values = [] }: LabelSelectorRequirement, labels: Labels): boolean {
  const exists = Object.hasOwn(labels, key);
  if (operator === "Exists") return exists;
  if (operator === "DoesNotExist") return !exists;
  const isListed = exists && values.includes(labels[key] ?? "");
  return operator === "In" ? isListed : !isListed;
}
