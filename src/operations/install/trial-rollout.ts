import { randomBytes } from "node:crypto";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { Pods, ReplicationControllers, Services } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import { type WaitOptions, waitFor } from "#core/support/wait";
import { type DeploymentConfig, DeploymentConfigs } from "#features/apps/config/schema";
import { ARCHITECTURE } from "#operations/platform/image";
import { deleteProbes, PROBE_LABEL, UNPRIVILEGED } from "#operations/platform/probes";

const PORT = 8080;
const labelSelector = `${PROBE_LABEL}=rollout`;

/** Rolls out a web server by an image trigger, and gives `use` its Service, which answers at `/readyz`. */
export async function withTrialRollout(kube: KubeClient, wait: WaitOptions, use: (service: string) => Promise<void>) {
  const key = { namespace: PLATFORM_PROJECT, name: `probe-${randomBytes(3).toString("hex")}` };
  const labels = { [PROBE_LABEL]: "rollout", app: key.name };
  const metadata = { ...key, labels };
  const hasRolledOut = async () => {
    const conditions = (await kube.get(DeploymentConfigs, key)).status?.conditions ?? [];
    if (conditions.some(({ reason }) => reason === "NewReplicationControllerAvailable")) return true;
    throw new Failure(conditions.map(({ message }) => message).join("; ") || "it has not begun");
  };
  try {
    await kube.create(Services, { metadata, spec: { selector: labels, ports: [{ port: PORT }] } });
    const config = { metadata, spec: trialSpec(labels) } as DeploymentConfig;
    await waitFor("a test DeploymentConfig to be stored", () => kube.create(DeploymentConfigs, config), wait);
    await waitFor("a test rollout to end", hasRolledOut, wait);
    await use(key.name);
  } finally {
    // The garbage collector may not know the kind yet.
    for (const type of [DeploymentConfigs, ReplicationControllers, Pods, Services]) {
      await deleteProbes(kube, type, { namespace: PLATFORM_PROJECT, labelSelector });
    }
  }
}

function trialSpec(labels: Record<string, string>) {
  const container = {
    name: "web",
    image: " ",
    args: ["sh", "-c", `echo ok >/tmp/readyz && exec httpd -f -p ${PORT} -h /tmp`],
    securityContext: { ...UNPRIVILEGED, runAsNonRoot: true },
  };
  const from = { kind: "ImageStreamTag", name: "probe:latest" };
  return {
    replicas: 1,
    template: {
      metadata: { labels },
      spec: { containers: [container], nodeSelector: { "kubernetes.io/arch": ARCHITECTURE } },
    },
    triggers: [{ type: "ImageChange", imageChangeParams: { automatic: true, containerNames: ["web"], from } }],
  };
}
