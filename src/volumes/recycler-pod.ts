import type { Container, Pod } from "kubernetes-types/core/v1.js";

/** It is no project, so no security context constraint applies there. */
export const RECYCLER_NAMESPACE = "openshift-infra";
/** Keeps a recycler pod from being scheduled until Berth has chosen its nodes. */
export const RECYCLER_GATE = "berth.dev/recycler";
/** Kubernetes names a recycler pod so, after its volume. */
export const RECYCLER_PREFIX = "recycler-for-";
export const SCRUB_VOLUME = "scrub";

// It follows no link. Nodes that share the folder may scrub it at once and trip each other up, so it tries again.
const SCRUB_SCRIPT = `
cd /scrub || exit
for attempt in 1 2 3; do
  errors=$(find . -mindepth 1 -maxdepth 1 -exec rm -rf {} + 2>&1 | head -n 3)
  left=$(ls -A) && [ -z "$left" ] && exit
done
echo "the volume could not be emptied: $errors"
exit 1`;

/** Empties the volume named `scrub`, and succeeds only if it then is empty. */
export function scrubContainer(image: string): Container {
  return {
    name: "recycler",
    image,
    command: ["/bin/sh", "-c", SCRUB_SCRIPT],
    volumeMounts: [{ name: SCRUB_VOLUME, mountPath: "/scrub" }],
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}

/** For kube-controller-manager, which puts the released volume in place of the empty one. */
export function recyclerTemplate(image: string): Pod {
  const securityContext = {
    runAsUser: 0,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"], add: ["DAC_OVERRIDE", "FOWNER"] },
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: RECYCLER_NAMESPACE, name: "recycler" },
    spec: {
      restartPolicy: "Never",
      automountServiceAccountToken: false,
      schedulingGates: [{ name: RECYCLER_GATE }],
      volumes: [{ name: SCRUB_VOLUME, emptyDir: {} }],
      containers: [{ ...scrubContainer(image), securityContext }],
    },
  };
}
