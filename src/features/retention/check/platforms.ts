import type { Node, NodeSelectorRequirement, PodSpec, Taint, Toleration } from "kubernetes-types/core/v1.js";

/** A cluster's nodes, by a platform such as `linux/amd64`. */
export type NodesByPlatform = ReadonlyMap<string, Node[]>;

/** Kubernetes sets these taints while a node is cordoned or unwell. */
const PASSING_TAINTS = "node.kubernetes.io/";

export function platformOf({ metadata, status }: Node): string | undefined {
  // OpenShift 3 has neither label.
  const os = metadata?.labels?.["kubernetes.io/os"] ?? status?.nodeInfo?.operatingSystem;
  const architecture = metadata?.labels?.["kubernetes.io/arch"] ?? status?.nodeInfo?.architecture;
  return os && architecture ? `${os}/${architecture}` : undefined;
}

/** The platforms of the nodes that a pod may be scheduled on, whatever room they have now. */
export function platformsFor(spec: Partial<PodSpec>, nodes: NodesByPlatform): string[] {
  const fits = (node: Node) => selects(spec, node) && (node.spec?.taints ?? []).every((one) => tolerates(spec, one));
  return [...nodes].flatMap(([platform, some]) => (some.some(fits) ? platform : [])).sort();
}

function selects({ nodeSelector = {}, affinity }: Partial<PodSpec>, { metadata }: Node): boolean {
  const labels = metadata?.labels ?? {};
  const meets = ({ key, operator, values = [] }: NodeSelectorRequirement) =>
    !["In", "NotIn"].includes(operator) || values.includes(labels[key] ?? "") === (operator === "In");
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return (
    Object.entries(nodeSelector).every(([key, value]) => labels[key] === value) &&
    (terms?.some(({ matchExpressions }) => (matchExpressions ?? []).every(meets)) ?? true)
  );
}

function tolerates({ tolerations = [] }: Partial<PodSpec>, taint: Taint): boolean {
  const matches = ({ key, operator, value = "", effect }: Toleration) =>
    (!effect || effect === taint.effect) &&
    (!key || key === taint.key) &&
    (operator === "Exists" || value === (taint.value ?? ""));
  return taint.effect === "PreferNoSchedule" || taint.key.startsWith(PASSING_TAINTS) || tolerations.some(matches);
}
