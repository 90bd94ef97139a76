/** On a revision, its pods and its hook pods. `oc` finds the revisions of a config by the label of this name. */
export const CONFIG_NAME = "openshift.io/deployment-config.name";

/** Annotations of a revision's ReplicationController. All but Berth's own are read or written by `oc`. */
export const ANNOTATIONS = {
  version: "openshift.io/deployment-config.latest-version",
  config: "openshift.io/encoded-deployment-config",
  phase: "openshift.io/deployment.phase",
  reason: "openshift.io/deployment.status-reason",
  cancelled: "openshift.io/deployment.cancelled",
  desiredReplicas: "kubectl.kubernetes.io/desired-replicas",
  /** Copied from the config. It leaves the rollout to another program. */
  leftAlone: "deploy.openshift.io/deployer-pod.ignore",
  journal: "berth.dev/rollout",
  nudgedAt: "berth.dev/nudged-at",
  lastLogLines: "berth.dev/last-log-lines",
} as const;

/** Annotation of every pod: the name of its revision. */
export const REVISION_NAME = "openshift.io/deployment.name";

/** Label of a hook pod or a Custom strategy's pod: the name of its revision. */
export const TASK_OF = "openshift.io/deployer-pod-for.name";
export const TASK_TYPE = "openshift.io/deployer-pod.type";
/** Annotation of such a pod: the attempt at the rollout that started it. */
export const TASK_ATTEMPT = "berth.dev/attempt";

export const HOOK_CONTAINER = "lifecycle";
export const CUSTOM_CONTAINER = "deployment";

/** The service account whose rights a Custom strategy and a `tagImages` hook have. */
export const DEPLOYER = "deployer";
