import type { Node, NodeSelectorRequirement, PodSpec } from "kubernetes-types/core/v1.js";
import type { Digest } from "#core/images/digest";
import { apiVersionOf, controllerOf, type KubeObject, keyOf, type ResourceType } from "#core/kinds/objects";
import { accountNameOf, pulledImages } from "#core/kinds/pod-spec";
import { podSpecOf, podTemplateOf, type Workload } from "#core/kinds/workloads";
import { pullSecretName } from "#core/kube/pull-secret-name";
import { runningDigest } from "#services/holds/object-holds";

/** Where the kubelet finds a pod's credentials. */
export interface PullIdentity {
  namespace: string;
  secrets: string[];
  /** A pod that names no secret gets those of this account when it is created. */
  serviceAccount?: string;
  /** The pull secret that admission adds to a pod of a project, whichever others it names. */
  added?: string;
}

/** One image that one object needs a new node to pull. */
export interface RequiredImage {
  image: string;
  user: KubeObject;
  /** Absent when no pod pulls it, as for a declared hold. */
  identity?: PullIdentity;
  /** Such as `linux/amd64`: those of the nodes that it may land on. */
  platforms: string[];
  neverPulls?: boolean;
  /** Set for a pod that is yet to be admitted, which resolves a short name. */
  template?: KubeObject;
  /** Only a rollback would start it. */
  isHistory?: boolean;
  /** For a pod: the digest that it got for its tag. */
  runs?: Digest;
}

const OS = "kubernetes.io/os";
const ARCH = "kubernetes.io/arch";

export function platformOf({ metadata }: Node): string {
  return `${metadata?.labels?.[OS]}/${metadata?.labels?.[ARCH]}`;
}

export function needsOf(type: ResourceType, workload: Workload, nodes: Node[]): RequiredImage[] {
  const spec = podSpecOf(workload);
  if (!spec || hasFinished(workload)) return [];
  const { namespace = "" } = keyOf(workload);
  const secrets = (spec.imagePullSecrets ?? []).flatMap(({ name }) => name || []);
  const isPod = type.kind === "Pod";
  const getsAccountSecrets = !isPod && secrets.length === 0;
  const common = {
    user: {
      apiVersion: apiVersionOf(type),
      kind: type.kind,
      metadata: { ...keyOf(workload), uid: workload.metadata?.uid },
    },
    identity: {
      namespace,
      secrets,
      serviceAccount: getsAccountSecrets ? accountNameOf(spec) : undefined,
      added: isPod ? undefined : pullSecretName({ namespace, name: accountNameOf(spec) }),
    },
    template: isPod ? undefined : { metadata: podTemplateOf(workload)?.metadata },
    platforms: [...new Set(nodes.filter((node) => mayLandOn(spec, node)).map(platformOf))].sort(),
    isHistory: isHistory(type, workload),
  };
  // An ephemeral container is never started a second time.
  return pulledImages(spec)
    .filter(({ isEphemeral }) => !isEphemeral)
    .map(({ image, pullPolicy, container }) => ({
      ...common,
      image,
      neverPulls: pullPolicy === "Never",
      ...(container === undefined ? { platforms: [] } : { runs: runningDigest(workload, container) }),
    }));
}

function hasFinished({ metadata, status }: Workload): boolean {
  const isEnd = (state: string | undefined) => ["Succeeded", "Failed", "Complete"].includes(state ?? "");
  const hasEnded = status?.conditions?.some((condition) => isEnd(condition.type) && condition.status === "True");
  return Boolean(metadata?.deletionTimestamp || isEnd(status?.phase) || hasEnded);
}

/** Whether only a rollback would start it. If a revision at zero is current, its owner names the same images. */
function isHistory({ kind }: ResourceType, workload: Workload): boolean {
  const isRevision = ["ReplicaSet", "ReplicationController"].includes(kind) && controllerOf(workload);
  return kind === "ControllerRevision" || Boolean(isRevision && workload.spec?.replicas === 0);
}

/** Whether a pod may be scheduled on a node, by labels alone: taints and free room change too easily. */
function mayLandOn({ nodeSelector = {}, affinity }: Partial<PodSpec>, { metadata }: Node): boolean {
  const labels = metadata?.labels ?? {};
  const meets = ({ key, operator, values = [] }: NodeSelectorRequirement) =>
    !["In", "NotIn"].includes(operator) || values.includes(labels[key] ?? "") === (operator === "In");
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return (
    Object.entries(nodeSelector).every(([key, value]) => labels[key] === value) &&
    (terms?.some(({ matchExpressions = [] }) => matchExpressions.every(meets)) ?? true)
  );
}
