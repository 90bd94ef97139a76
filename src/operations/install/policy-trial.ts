import { randomBytes } from "node:crypto";
import type { Pod } from "kubernetes-types/core/v1.js";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { NetworkPolicies, Pods } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { MINUTE } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { type WaitOptions, waitFor } from "#core/support/wait";
import { ARCHITECTURE } from "#operations/platform/image";
import { deleteProbes, PROBE_LABEL, UNPRIVILEGED } from "#operations/platform/probes";

/** Whether a cluster's network plugin enforces NetworkPolicy. */
export interface PolicyEnforcement {
  /** Absent if the trial gave no answer. */
  enforced?: boolean;
  /** Why it gave none. */
  problem?: string;
}

const [ALLOWED_PORT, DENIED_PORT] = [8080, 8081];
const [ENFORCED, NOT_ENFORCED] = ["enforced", "not enforced"];

const SERVER_SCRIPT = `httpd -p ${DENIED_PORT} -h /tmp && exec httpd -f -p ${ALLOWED_PORT} -h /tmp`;

// A failure counts only between two successes on the other port. Some plugins take seconds to cover a new pod.
const CLIENT_SCRIPT = `
reaches() { nc -w 2 "$0" "$1" -e true; }
say() { printf %s "$1" >/dev/termination-log; exit; }
open=0
while [ $open -lt 20 ]; do
  if ! reaches ${ALLOWED_PORT}; then :
  elif reaches ${DENIED_PORT}; then open=$((open + 1))
  elif reaches ${ALLOWED_PORT}; then say '${ENFORCED}'
  fi
  sleep 0.5
done
say '${NOT_ENFORCED}'`;

/** Has one pod try two ports of another, of which a policy allows one. It never throws, as Berth works either way. */
export async function tryNetworkPolicy(kube: KubeClient, image: string, wait: WaitOptions): Promise<PolicyEnforcement> {
  const namespace = PLATFORM_PROJECT;
  const name = `probe-policy-${randomBytes(3).toString("hex")}`;
  const briefly = { ...wait, timeoutMs: Math.min(wait.timeoutMs ?? MINUTE, MINUTE) };
  const run = (pod: Pod) => waitFor("a test pod to be admitted", () => kube.create(Pods, pod), briefly).then(keyOf);
  try {
    await kube.create(NetworkPolicies, {
      metadata: { namespace, name, labels: { [PROBE_LABEL]: "policy" } },
      spec: { podSelector: { matchLabels: { app: name } }, ingress: [{ ports: [{ port: ALLOWED_PORT }] }] },
    });
    const server = await run(trialPod(name, image, [SERVER_SCRIPT]));
    const addressOfServer = async () => (await kube.get(Pods, server)).status?.podIP;
    const address = await waitFor("a test pod to start", addressOfServer, briefly);
    const client = await run(trialPod(`${name}-client`, image, [CLIENT_SCRIPT, address]));
    const verdict = async () => {
      const { containerStatuses = [] } = (await kube.get(Pods, client)).status ?? {};
      const message = containerStatuses.find(({ name }) => name === "probe")?.state?.terminated?.message;
      return (message === ENFORCED || message === NOT_ENFORCED) && message;
    };
    return { enforced: (await waitFor("one test pod to reach another", verdict, briefly)) === ENFORCED };
  } catch (error) {
    return { problem: messageOf(error) };
  } finally {
    const selection = { namespace, labelSelector: `${PROBE_LABEL}=policy`, gracePeriodSeconds: 0 };
    for (const type of [Pods, NetworkPolicies]) await deleteProbes(kube, type, selection);
  }
}

function trialPod(name: string, image: string, script: string[]): Pod {
  return {
    metadata: { namespace: PLATFORM_PROJECT, name, labels: { [PROBE_LABEL]: "policy", app: name } },
    spec: {
      restartPolicy: "Never",
      automountServiceAccountToken: false,
      nodeSelector: { "kubernetes.io/arch": ARCHITECTURE },
      containers: [{ name: "probe", image, args: ["sh", "-c", ...script], securityContext: UNPRIVILEGED }],
    },
  };
}
