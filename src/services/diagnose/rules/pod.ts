import type { PodRule } from "./rule.ts";

export const MISSING_PULL_SECRET: PodRule = {
  cause: "pull-secret-missing",
  says: "the pod names a pull secret that does not exist",
  stage: "pull",
  likely: true,
  when: [
    /FailedToRetrieveImagePullSecret|Unable to retrieve (?:some image )?pull secret|Image pull secrets: \S{1,253} \(not found/,
  ],
};

const FAILED_PULL: PodRule = {
  cause: "unknown",
  says: "the image cannot be pulled",
  stage: "pull",
  symptom: true,
  when: [
    /ImagePullBackOff|ErrImagePull|Back-off pulling image|(?:failed|unable) (?:to )?pull(?:ing)? (?:and unpack )?image/,
    /image pull failed|error pulling image|pulling image(?: failed)?: rpc error|ImageInspectError|trying and failing to pull|can't be pulled/,
    /(?:failed|unable) to (?:get|pull) (?:the )?sandbox image|sandbox.{0,400}?No such image|PullImage.{0,400}?failed|failed to resolve (?:reference|image)|initializing source docker:/,
  ],
};

const TOO_SMALL = /Insufficient [\w./-]|Too many pods/;
const ONE_NODE_DOWN = String.raw`\b1 node\(s\) (?:were not ready|had (?:untolerated )?taints? \{node\.kubernetes\.io/(?:not-ready|unreachable))`;
const SEVERAL_NOT_SELECTED = String.raw`\b(?:[2-9]|\d{2,6}) node\(s\) didn't match (?:Pod's )?node (?:affinity|selector)`;

/** The rules for every failure other than the reason for a failed pull. */
export const POD_RULES: PodRule[] = [
  // Counts only for a secret that the input also lists among a pod's pull secrets.
  { ...MISSING_PULL_SECRET, when: [/from server \(NotFound\): secrets? "/] },
  // First, since a plugin's error may quote any other.
  {
    cause: "network-plugin",
    says: "the node's network plugin is not ready",
    stage: "sandbox",
    when: [
      /NetworkPluginNotReady|network plugin is not ready|cni (?:config|plugin) (?:un|not )initialized/,
      /No CNI configuration file in|Unable to update cni config|NetworkNotReady|network is not ready: /,
    ],
  },
  {
    cause: "network-plugin",
    says: "the network plugin could not set up the pod's network",
    stage: "sandbox",
    when: [
      /failed to set ?up (?:netw|sandbox container \S{1,80} network|pod \S{1,330} network)/,
      /failed to create pod network sandbox|error adding (?:pod \S{1,330} to CNI |container to )?network|CNI request failed/,
      /plugin type=\S{1,40} (?:name=\S{1,60} )?failed \(add\)|failed to find plugin \S{1,40} in path|"SetupNetwork" for/,
      /failed to assign an IP address to container|no IP addresses available in (?:range|network)|\/run\/flannel\/subnet\.env: no such/,
      /networkPlugin \w{1,20} failed to (?:set up|teardown)|failed to find network info for sandbox/,
      /create pod sandbox.{0,400}?(?:\bCNI\b|network status for)/,
    ],
  },
  {
    cause: "platform-mismatch",
    says: "the image's program is built for another architecture than the node's",
    stage: "run",
    when: [/exec format error|cannot execute binary file/],
  },
  {
    cause: "security-policy",
    says: "no security context constraint that the pod may use allows it",
    stage: "admit",
    when: [/unable to validate against any sec|Forbidden: not usable by user or serviceaccount/],
  },
  {
    cause: "security-policy",
    says: "the namespace's Pod Security level or policy forbids the pod",
    stage: "admit",
    when: [
      /violates PodSecurity|validate against any pod security policy|PodSecurityPolicy: unable to admit pod/,
      /no providers available to validate pod request|privileged.{0,30}?disallowed by (?:cluster )?policy/,
      /admission webhook .{1,120}? denied the request.{0,600}?(?:privileged|runAs|hostPath|capabilit|securityContext)/,
    ],
  },
  {
    cause: "security-policy",
    says: "the pod's security context forbids the user or the settings that the container would run with",
    stage: "create",
    when: [
      /has runAsNonRoot and image|runAsUser breaks non-root policy|SysctlForbidden|forbidden sysctl|Cannot enforce AppArmor/,
    ],
  },
  {
    cause: "out-of-memory",
    says: "the container was killed for using more memory than its limit",
    stage: "run",
    when: [
      /OOM ?Killed(?!"?\W{1,3}false)|OOM-killed|Memory cgroup out of memory|oom-kill:constraint=CONSTRAINT_MEMCG/,
      /memory limit too low/,
    ],
  },
  {
    cause: "out-of-memory",
    says: "the program or its node ran out of memory",
    stage: "run",
    likely: true,
    when: [
      /low on resource: \[?memory|had condition: \[MemoryPressure/,
      /java\.lang\.OutOfMemoryError|JavaScript heap out of memory|Out of memory: Kill/,
    ],
  },
  {
    cause: "disk-full",
    says: "the node is short of disk space",
    stage: "create",
    when: [
      /low on resource: \[?(?:ephemeral-storage|imagefs|nodefs|inodes|DiskPressure)|had condition: \[DiskPressure/,
      /ephemeral local storage usage exceeds|exceeded its local ephemeral storage limit|Usage of EmptyDir volume/,
      /no space left on device|disk quota exceeded/,
    ],
    // The kernel says the same when it runs out of watches, cgroups or keys.
    unless: [/inotify|\/sys\/fs\/cgroup|session key/],
  },
  {
    cause: "disk-full",
    says: "the nodes that could take the pod are short of disk space",
    stage: "schedule",
    when: [
      /had (?:untolerated )?taints? \{node\.kubernetes\.io\/disk-pressure|node\(s\) had disk pressure|NodeUnderDiskPressure/,
      /NodeOutOfDisk|node\(s\) were out of disk space|Attempting to reclaim (?:ephemeral-storage|imagefs|nodefs)/,
      /KubeletHasDiskPressure|^Taints: .{0,200}?node\.kubernetes\.io\/disk-pressure/,
    ],
    // A node that has stopped reporting is taken to be out of disk too.
    unless: [TOO_SMALL, /were not ready|NodeNotReady/],
  },
  {
    cause: "config-missing",
    says: "a ConfigMap, Secret or key that the pod needs does not exist",
    stage: "create",
    when: [
      /(?:Error:|CreateContainerConfigError:|message"?:|desc =) ["']{0,2}(?:configmap|secret)s? "[^"]{1,260}" not found/,
      /couldn't find key \S{1,260} in (?:ConfigMap|Secret)/,
    ],
  },
  {
    cause: "config-missing",
    says: "a ConfigMap, Secret or key that the pod mounts does not exist",
    stage: "mount",
    when: [/\b(?:configmap|secret)s? "[^"]{1,260}" not found|references non-existent (?:config|secret) key/],
    unless: [/from server \(NotFound\)/],
  },
  {
    cause: "config-missing",
    says: "the pod's service account does not exist",
    stage: "admit",
    when: [/error looking up service account .{1,400}?not found/],
  },
  {
    cause: "volume-mount",
    says: "the pod's volume claim has no volume",
    stage: "schedule",
    when: [
      /unbound (?:immediate )?PersistentVolumeClaims|PersistentVolumeClaim is not bound|ProvisioningFailed/,
      /persistentvolumeclaim "[^"]{1,260}" (?:not found|is being deleted)|no persistent volumes available for this claim/,
      /didn't find available persistent volumes to bind|storageclass\S{0,20} "[^"]{1,260}" not found/,
    ],
  },
  {
    cause: "volume-mount",
    says: "the kubelet could not read a ConfigMap or Secret in time, which is harmless unless it goes on",
    stage: "mount",
    likely: true,
    when: [/MountVolume\.SetUp failed.{0,800}?(?:failed to sync (?:secret|configmap)|couldn't propagate object) cache/],
  },
  {
    cause: "volume-mount",
    says: "a volume cannot be attached or mounted",
    stage: "mount",
    when: [
      /(?:MountVolume|AttachVolume|MapVolume)(?:\.\w{1,24})? failed|Multi-Attach error|Failed(?:Attach|Map)Volume|mount failed: exit status/,
      /failed to (?:prepare|create) subPath|error mounting \S{1,400} to rootfs|hostPath type check failed/,
      /failed to generate spec: failed to (?:mkdir|stat)|error while creating mount source path/,
    ],
  },
  {
    cause: "volume-mount",
    says: "the kubelet gave up waiting for a volume",
    stage: "mount",
    symptom: true,
    when: [/Unable to (?:attach or )?mount volumes|timeout expired waiting for volumes|\bFailedMount\b/],
  },
  {
    cause: "unschedulable",
    says: "the pod's selector or affinity matches none of the nodes that are ready, and one node is down",
    stage: "schedule",
    likely: true,
    when: [
      new RegExp(`${ONE_NODE_DOWN}.{0,400}?${SEVERAL_NOT_SELECTED}`),
      new RegExp(`${SEVERAL_NOT_SELECTED}.{0,400}?${ONE_NODE_DOWN}`),
    ],
    unless: [TOO_SMALL],
  },
  {
    cause: "nodes-not-ready",
    says: "no node that could take the pod is ready",
    stage: "schedule",
    when: [
      /had (?:untolerated )?taints? \{node\.(?:alpha\.)?kubernetes\.io\/(?:not-?ready|unreachable|network-unavailable)/,
      /no nodes available to schedule pods|node\(s\) (?:were not ready|had unavailable network|had unknown conditions)|\b0\/0 nodes are available/,
      /\d NodeNotReady\b|NodeNotReady \(\d|^Taints: .{0,200}?node\.kubernetes\.io\/(?:not-ready|unreachable)/,
    ],
    unless: [TOO_SMALL],
  },
  {
    cause: "unschedulable",
    says: "no node has room for what the pod requests",
    stage: "schedule",
    when: [
      /Insufficient (?:cpu|memory|pods|ephemeral-storage|hugepages|[\w.-]{1,60}\/\w)|\d Too many pods|PodExceedsFree/,
      /\bOutOf(?:cpu|pods)\b|Node didn't have enough resource|requested number of devices unavailable/,
    ],
  },
  {
    cause: "unschedulable",
    says: "the nodes have taints that the pod does not tolerate",
    stage: "schedule",
    symptom: true,
    when: [/node\(s\) had (?:taints that the pod|untolerated taint\(s\))|\d PodToleratesNodeTaints/],
    unless: [/didn't match/],
  },
  {
    cause: "unschedulable",
    says: "no node meets the pod's selectors, affinity, tolerations or ports",
    stage: "schedule",
    when: [
      /\b0\/\d{1,6} nodes are available: \d|node\(s\) (?:didn't|had|were) |failed to fit in any node|MatchNodeSelector/,
      /No nodes are available that match all of the (?:following )?predicates|Predicate NodeAffinity failed/,
    ],
  },
  {
    cause: "nodes-not-ready",
    says: "a node is not ready",
    stage: "schedule",
    symptom: true,
    when: [
      /KubeletNotReady|Kubelet stopped posting node status|\bNodeNotReady\b|\bNodeLost\b|^\S{1,253} NotReady\S{0,20} (?:\S{1,60} )?\d/,
    ],
  },
  {
    cause: "unschedulable",
    says: "the pod cannot be scheduled",
    stage: "schedule",
    symptom: true,
    likely: true,
    when: [/\bFailedScheduling\b|reason"?: "?Unschedulable|\b0\/\d{1,6} nodes are available/],
  },
  {
    cause: "crash-loop",
    says: "the container's command cannot be run",
    stage: "run",
    when: [
      /(?:starting|unable to start) container process.{0,400}?(?:not found|no such file|permission denied)/,
      /executable file \S{0,200} ?not found in \$PATH|exec user process caused/,
    ],
    unless: [/exec failed|probe (?:failed|errored)/],
  },
  {
    cause: "crash-loop",
    says: "the container is restarted because it fails its liveness or startup probe",
    stage: "run",
    when: [/failed (?:liveness|startup) probe, will be restarted|Container failed liveness probe/],
  },
  {
    cause: "crash-loop",
    says: "the container starts and keeps exiting",
    stage: "run",
    symptom: true,
    when: [/CrashLoopBackOff|Back-off (?:\S{1,8} )?restarting failed (?:docker )?container/],
  },
  {
    cause: "crash-loop",
    says: "the container has been restarted again and again",
    stage: "run",
    symptom: true,
    likely: true,
    when: [/Ready: False Restart Count: (?:[3-9]|\d\d)|\b0\/\d (?:Error|Running|Completed) (?:[3-9]|\d\d{1,4}) /],
  },
  {
    cause: "out-of-memory",
    says: "the node's kernel killed a process for want of memory",
    stage: "run",
    symptom: true,
    likely: true,
    when: [/invoked oom-killer|System OOM encountered|\bOOMKilling\b/],
  },
  {
    cause: "recycle-failed",
    says: "a released volume could not be recycled",
    stage: "recycle",
    symptom: true,
    when: [
      /VolumeFailedRecycle|Recycl(?:e|er|ing) (?:failed|error)|failed (?:to recycle volume|recycling)|No recycler plugin found/,
      /error creating recycler pod|^recycler-for-\S{1,253} 0\/1 (?:Error|DeadlineExceeded)|scrub failed/,
      /Status: Failed .{0,400}?Reclaim Policy: Recycle/,
    ],
  },
  {
    cause: "rollout-failed",
    says: "the rollout failed or timed out",
    stage: "rollout",
    symptom: true,
    when: [
      /ProgressDeadlineExceeded|exceeded its progress deadline|has (?:timed out|failed) progressing/,
      /update acceptor rejected|pods (?:for \S{1,20} \S{1,260} )?took longer than \d{1,6} seconds to become/,
      /-deploy 0\/1 (?:Error|DeadlineExceeded)|deployer pod \S{0,260} ?(?:failed|no longer exists|has gone missing|disappeared)|Deploy(?:ment|erPod)Failed/,
      /^Name: \S{1,253}-deploy .{0,600}?Status: Failed|deployer-pod-for.{0,400}?Status: Failed/,
      /deployment #\d{1,6} failed|deployment\.phase\W{1,4}Failed|timed out waiting for any update progress/,
      /timed out waiting for "\S{1,253}" to be synced|error: couldn't get deployment/,
      /failed to run deployer pod|unable to wait for deployment \S{1,320} to run/,
      /(?:UPGRADE|INSTALLATION) FAILED: .{0,300}?(?:timed out waiting for the condition|context deadline exceeded)/,
      /(?:pre|mid|post) hook failed|couldn't scale \S{1,260} to \d|RolloutCancelled|\bStatus: Failed.{0,40}?Replicas:/,
    ],
  },
  FAILED_PULL,
  {
    cause: "unknown",
    says: "the namespace's quota or limit range refuses the pod",
    stage: "admit",
    when: [/exceeded quota: |failed quota: |usage per (?:Container|Pod) is/],
  },
  {
    cause: "unknown",
    says: "the pod's sandbox cannot be created",
    stage: "sandbox",
    symptom: true,
    when: [
      /Failed (?:to )?create pod sandbox|CreatePodSandboxError|CreatePodSandbox for pod|create pod infra container/,
    ],
  },
  {
    cause: "config-missing",
    says: "the container's configuration cannot be put together",
    stage: "create",
    symptom: true,
    likely: true,
    when: [/CreateContainerConfigError/],
  },
  {
    cause: "unknown",
    says: "the container cannot be created or started",
    stage: "create",
    symptom: true,
    when: [/CreateContainerError|RunContainerError|ContainerCannotRun|\bStartError\b|Error syncing pod/],
  },
  {
    cause: "unknown",
    says: "the container ended with an error",
    stage: "run",
    symptom: true,
    when: [
      /^container \S{1,63} exited with code|^State: Terminated Reason: Error|^\S{1,253} \d{1,2}\/\d{1,2} (?:Init:)?Error/,
    ],
  },
  {
    cause: "unknown",
    says: "the pod is not ready",
    stage: "create",
    symptom: true,
    when: [
      /^\S{1,253} \d{1,2}\/\d{1,2} (?:ContainerCreating|PodInitializing|Pending|Evicted|Unknown|Init:\S)|^\S{1,253} 0\/\d{1,2} Running/,
      /Reason"?: "?(?:ContainerCreating|PodInitializing|Evicted)|^Ready: False|^pod \S{1,253} is \w{1,12} and not ready/,
      // Endpoints, autoscalers and the stopping of pods have warnings of their own.
      /\bWarning (?:Failed(?!ToUpdate|Get|Compute|Kill|PreStop)|Unhealthy \S{1,9} \(x(?:[5-9]|\d\d))/,
    ],
  },
];
