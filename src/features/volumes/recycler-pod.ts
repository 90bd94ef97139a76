import type { Container, PersistentVolume, Pod, PodSpec, Volume } from "kubernetes-types/core/v1.js";
import { digestOf } from "#core/images/digest";

/** The namespace of scrub pods. It is no project, so no security context constraint applies there. */
export const RECYCLER_NAMESPACE = "openshift-infra";
/** Kubernetes names its own recycler pod with this prefix and the volume's name. */
export const PLACEHOLDER_PREFIX = "recycler-for-";
export const SCRUB_VOLUME = "scrub";
export const SCRUB_CONTAINER = "recycler";
const MAX_SCRUB_SECONDS = 3600;

// It follows no link. Nodes that share the folder may scrub it at once and trip each other up, so it tries again.
// Busybox's rm is silent about a folder that it may not read, so the second find is there to say that.
const SCRUB_SCRIPT = `
cd /scrub || exit
for attempt in 1 2 3; do
  errors=$({ find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +; find . >/dev/null; } 2>&1 | head -n 3)
  left=$(ls -A) && [ -z "$left" ] && exit
done
echo "the volume could not be emptied: $errors"
exit 1`;

/** Empties the volume named `scrub`, and succeeds only if it then is empty. */
export function scrubContainer(image: string): Container {
  return {
    name: SCRUB_CONTAINER,
    image,
    command: ["/bin/sh", "-c", SCRUB_SCRIPT],
    volumeMounts: [{ name: SCRUB_VOLUME, mountPath: "/scrub" }],
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}

/** For kube-controller-manager, whose recycling cannot be turned off. The gate keeps its pod from ever running. */
export function placeholderTemplate(image: string): Pod {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: RECYCLER_NAMESPACE, name: "recycler" },
    spec: { ...scrubSpec(image, { emptyDir: {} }), schedulingGates: [{ name: "berth.dev/recycles-this-itself" }] },
  };
}

/** A scrub pod's name. It differs for each release of a volume, so an earlier scrub is never taken for this one. */
export function scrubPodName({ metadata, spec }: PersistentVolume, node = "any"): string {
  return `scrub-${digestOf(`${metadata?.uid} ${spec?.claimRef?.uid}`).slice(-16)}-${node}`;
}

export function scrubPod(volume: PersistentVolume, nodeName: string | undefined, image: string): Pod {
  const { metadata: { name = "", uid = "" } = {}, spec: { hostPath, nfs } = {} } = volume;
  const ownerReferences = [{ apiVersion: "v1", kind: "PersistentVolume", name, uid, controller: true }];
  // With no type, since a node need not have the folder.
  const source = hostPath ? { hostPath: { path: hostPath.path } } : { nfs: nfs && { ...nfs, readOnly: false } };
  return {
    metadata: { namespace: RECYCLER_NAMESPACE, name: scrubPodName(volume, nodeName), ownerReferences },
    spec: { ...scrubSpec(image, source), nodeName, tolerations: nodeName ? [{ operator: "Exists" }] : [] },
  };
}

function scrubSpec(image: string, source: Omit<Volume, "name">): PodSpec {
  const securityContext = {
    runAsUser: 0,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"], add: ["DAC_OVERRIDE", "FOWNER"] },
  };
  return {
    restartPolicy: "Never",
    activeDeadlineSeconds: MAX_SCRUB_SECONDS,
    automountServiceAccountToken: false,
    volumes: [{ name: SCRUB_VOLUME, ...source }],
    containers: [{ ...scrubContainer(image), securityContext }],
  };
}
