import { randomBytes } from "node:crypto";
import type { LocalObjectReference, Node, Pod } from "kubernetes-types/core/v1.js";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { conditionOf } from "#core/kinds/conditions";
import { ApiServices, Events, Nodes, Pods, ServiceAccounts } from "#core/kinds/kubernetes";
import { formatKey, keyOf, type ObjectKey, pathOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { fingerprint } from "#core/support/cache";
import { Failure } from "#core/support/errors";
import { type WaitOptions, waitFor, waitForSuccess } from "#core/support/wait";
import { SCRUB_VOLUME, scrubContainer } from "#features/volumes/recycler-pod";
import { isPermanentFailure, withRootCause } from "./explain.ts";
import { deleteProbes, PROBE_LABEL, UNPRIVILEGED } from "./probes.ts";

const PASSED = "verified";

// Static busybox cannot use the C library's resolver, so nslookup finds the address for nc.
// The second domain to search is that of Services, whatever the cluster's own is called.
const PROBE_SCRIPT = `
service=kubernetes.default.$(awk '/^search/ { print $3 }' /etc/resolv.conf)
while :; do
  address=$(timeout 2 nslookup -type=a $service | awk '/^Name:/ { named = 1 } named && /^Address/ { print $2; exit }')
  if [ -z "$address" ]; then echo "it cannot resolve $service"
  elif nc -w 1 "$address" 443 -e true; then echo ${PASSED}; exit
  else echo "it cannot connect to the Service at $address"
  fi
  sleep 0.2
done`;

/** Why a node cannot take pods, or undefined if it can. */
export function whyNotReady(node: Node | undefined): string | undefined {
  const taint = node?.spec?.taints?.find(({ key }) => /^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(key));
  return whyKubeletNotReady(node) ?? (taint && `it still has the taint ${taint.key}`);
}

function whyKubeletNotReady(node: Node | undefined): string | undefined {
  if (!node) return "it has not registered";
  const ready = conditionOf(node, "Ready");
  return ready?.status === "True" ? undefined : (ready?.message ?? "it has not reported its state");
}

/** Waits until every APIService that points at `service` is Available. */
export async function awaitApis(kube: KubeClient, service: ObjectKey, wait: WaitOptions): Promise<void> {
  const requireAvailable = async () => {
    for (const { metadata, spec, status } of (await kube.list(ApiServices)).items) {
      const available = conditionOf({ status }, "Available");
      if (!spec.service || formatKey(spec.service) !== formatKey(service) || available?.status === "True") continue;
      throw new Failure(`${metadata?.name}: ${available?.message ?? "Kubernetes has not tried it yet"}`);
    }
  };
  await waitForSuccess("Berth's APIs", requireAvailable, wait);
}

type ProbeImages = Record<"probe" | "recycler", string>;

/** Proves that the scheduler can give a node a pod that pulls its images, reaches a Service and scrubs a volume. */
export async function verifyNode(
  kube: KubeClient,
  node: string,
  images: ProbeImages,
  wait: WaitOptions,
): Promise<void> {
  const namespace = PLATFORM_PROJECT;
  const awaitNode = (whyNot: typeof whyNotReady) => {
    const requireReady = async () => {
      const problem = whyNot(await kube.find(Nodes, { name: node }));
      if (problem) throw new Failure(problem);
    };
    return waitForSuccess(`${node} to be ready`, requireReady, wait);
  };
  const pullSecrets = async () => {
    const { imagePullSecrets } = await kube.get(ServiceAccounts, { namespace, name: "default" });
    return imagePullSecrets?.length ? imagePullSecrets : undefined;
  };
  let pod: Pod | undefined;
  try {
    await awaitNode(whyKubeletNotReady);
    const secrets = await waitFor(`the pull secret of ${namespace}`, pullSecrets, wait);
    const wanted = probePod(node, images, secrets);
    const made = await waitFor("a test pod to be admitted", () => kube.create(Pods, wanted), wait);
    pod = made;
    const { failure } = await waitFor(`a test pod on ${node}`, () => outcomeOf(kube, made), wait);
    if (failure) throw new Failure(`a test pod on ${node} failed: ${failure}`);
    // The pod tolerates the taints, so the controller manager has had that time to lift them.
    await awaitNode(whyNotReady);
  } catch (error) {
    throw wait.signal?.aborted ? error : await withRootCause(error, kube, node, pod);
  } finally {
    const labelSelector = `${PROBE_LABEL}=${fingerprint(node)}`;
    await deleteProbes(kube, Pods, { namespace, labelSelector, gracePeriodSeconds: 0 });
  }
}

/** A test pod's result. Throws while there is none. Reading its log also tests the API server's path to the kubelet. */
async function outcomeOf(kube: KubeClient, pod: Pod): Promise<{ failure?: string }> {
  const key = keyOf(pod);
  const statuses = (await kube.get(Pods, key)).status?.containerStatuses ?? [];
  // A sidecar may have been injected.
  const containers = statuses.filter(({ name }) => name === "probe" || name === "recycler");
  for (const { name, state } of containers) {
    const { exitCode, message = `it exited with ${exitCode}` } = state?.terminated ?? {};
    if (exitCode) return { failure: `the ${name} image: ${message}` };
  }
  const [probe, recycler] = ["probe", "recycler"].map((name) => containers.find((one) => one.name === name)?.state);
  if ((probe?.running || probe?.terminated) && recycler?.terminated) {
    const query = { container: "probe", tailLines: 1 };
    const log = await kube.request<string>("GET", pathOf(Pods, key, "log"), { query, accept: "*/*" });
    if (log.trim() === PASSED) return {};
    throw new Failure(log.trim() || "it has printed nothing");
  }
  const fieldSelector = `involvedObject.name=${key.name},type=Warning`;
  const { items: warnings } = await kube.list(Events, { namespace: key.namespace, fieldSelector });
  const obstacle = probe?.waiting?.message ?? recycler?.waiting?.message ?? warnings.at(-1)?.message;
  if (obstacle && (await isPermanentFailure(obstacle))) return { failure: obstacle };
  throw new Failure(obstacle ?? "it has not started");
}

function probePod(node: string, images: ProbeImages, imagePullSecrets: LocalObjectReference[]): Pod {
  const onTheNode = { matchFields: [{ key: "metadata.name", operator: "In", values: [node] }] };
  const unprivileged = { imagePullPolicy: "Always", securityContext: UNPRIVILEGED };
  return {
    metadata: {
      namespace: PLATFORM_PROJECT,
      name: `probe-${node}-${randomBytes(3).toString("hex")}`,
      // A node's name may be too long for a label.
      labels: { [PROBE_LABEL]: fingerprint(node) },
    },
    spec: {
      affinity: {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onTheNode] } },
      },
      // A node that its owner has cordoned or tainted must still pass.
      tolerations: [{ operator: "Exists" }],
      restartPolicy: "Never",
      automountServiceAccountToken: false,
      imagePullSecrets,
      volumes: [{ name: SCRUB_VOLUME, emptyDir: {} }],
      containers: [
        { ...scrubContainer(images.recycler), ...unprivileged },
        { name: "probe", image: images.probe, args: ["sh", "-c", PROBE_SCRIPT], ...unprivileged },
      ],
    },
  };
}
