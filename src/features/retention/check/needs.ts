import type { PodSpec } from "kubernetes-types/core/v1.js";
import type { Digest } from "#core/images/digest";
import { apiVersionOf, controllerOf, type KubeObject, keyOf, type ResourceType } from "#core/kinds/objects";
import { accountNameOf, pulledImages } from "#core/kinds/pod-spec";
import { containerStatusOf } from "#core/kinds/pod-status";
import { podSpecOf, podTemplateOf, type Workload } from "#core/kinds/workloads";
import { pullSecretName } from "#core/kube/pull-secret-name";
import { runningDigest } from "#services/holds/object-holds";
import { type NodesByPlatform, platformsFor } from "./platforms.ts";
import type { FollowedTag } from "./triggers.ts";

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
  /** Set if the user is in a further cluster. */
  cluster?: string;
  container?: string;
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
  /** For a pod: its node has tried to pull the image, and failed. */
  failsToPull?: boolean;
  /** Set if the image is a tag that a trigger follows, which no node pulls by that name. */
  trigger?: FollowedTag;
}

const PULL_FAILURES = ["ErrImagePull", "ImagePullBackOff"];

export function needsOf(type: ResourceType, workload: Workload, nodes: NodesByPlatform): RequiredImage[] {
  const spec = podSpecOf(workload);
  if (!spec || hasFinished(workload)) return [];
  const { namespace = "" } = keyOf(workload);
  const secrets = secretNamesOf(spec);
  const isPod = type.kind === "Pod";
  const getsAccountSecrets = !isPod && secrets.length === 0;
  const common = {
    user: userOf(type, workload),
    identity: {
      namespace,
      secrets,
      serviceAccount: getsAccountSecrets ? accountNameOf(spec) : undefined,
      added: isPod ? undefined : pullSecretName({ namespace, name: accountNameOf(spec) }),
    },
    template: isPod ? undefined : { metadata: podTemplateOf(workload)?.metadata },
    platforms: platformsFor(spec, nodes),
    isHistory: isHistory(type, workload),
  };
  // An ephemeral container is never started a second time.
  return pulledImages(spec)
    .filter(({ isEphemeral }) => !isEphemeral)
    .map(({ image, pullPolicy, container }) => ({
      ...common,
      image,
      container,
      neverPulls: pullPolicy === "Never",
      failsToPull: PULL_FAILURES.includes(containerStatusOf(workload, container)?.state?.waiting?.reason ?? ""),
      ...(container === undefined ? { platforms: [] } : { runs: runningDigest(workload, container) }),
    }));
}

export function userOf(type: ResourceType, object: KubeObject): KubeObject {
  return { apiVersion: apiVersionOf(type), kind: type.kind, metadata: { ...keyOf(object), uid: object.metadata?.uid } };
}

export function secretNamesOf(spec: Partial<PodSpec> | undefined): string[] {
  return (spec?.imagePullSecrets ?? []).flatMap(({ name }) => name || []);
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
