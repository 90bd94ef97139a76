import type { Pod } from "kubernetes-types/core/v1.js";
import { Nodes, Pods } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { isReady } from "#core/kinds/pod-status";
import { MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { waitFor } from "#core/support/wait";
import { Routes } from "#features/routes/route";
import { urlOf, visit } from "#features/routes/visit";
import { greeting, type SampleClient, TOOLS } from "./client.ts";

// The sample's actions that need a cluster.

const APP = "app";
const WAIT = { timeoutMs: 3 * MINUTE, intervalMs: 200 };

/** A DeploymentConfig that follows the tag with the project's name, with its Service and its Route. */
export async function createApplication(sample: SampleClient, project: string): Promise<void> {
  const accounts = `system:serviceaccounts:${project}`;
  await sample.oc("policy", "add-role-to-group", "system:image-puller", accounts, "-n", TOOLS);
  await sample.newApp(project, "deploy.yaml", `TAG=${project}`);
}

export async function awaitVersion(sample: SampleClient, project: string, version: number): Promise<void> {
  const { kube, reporter, router } = sample;
  if (!router) throw new Failure("this cluster has no router; restart it with `berth down` and `berth up`");
  const { spec } = await kube.get(Routes, { namespace: project, name: APP });
  const url = urlOf(router, spec.host ?? "");
  const answers = async () => (await visit(router, url)).body.trim() === greeting(version);
  await waitFor(`${url} to answer "${greeting(version)}"`, answers, WAIT);
  reporter.say(`${project} answers at ${url} with: ${greeting(version)}`);
}

/** Replaces a project's pod while only `node` takes new ones. */
export async function movePod({ kube, reporter }: SampleClient, project: string, node: string): Promise<void> {
  const { items: nodes } = await kube.list(Nodes);
  const others = nodes.filter(({ metadata, spec }) => metadata?.name !== node && !spec?.unschedulable).map(keyOf);
  const cordon = (unschedulable: boolean) =>
    Promise.all(others.map((key) => kube.patch(Nodes, key, { spec: { unschedulable } })));
  const pods = async () => (await kube.list(Pods, { namespace: project, labelSelector: `app=${APP}` })).items;
  const isElsewhere = ({ metadata, spec }: Pod) => !metadata?.deletionTimestamp && (spec?.nodeName ?? node) !== node;
  const hasMoved = async () => {
    const current = await pods();
    // The scheduler may place a pod before it hears of the cordon.
    for (const pod of current.filter(isElsewhere)) await kube.delete(Pods, keyOf(pod));
    return current.some((pod) => pod.spec?.nodeName === node && isReady(pod));
  };
  const names = others.map(({ name }) => name).join(" ");

  reporter.command(`oc adm cordon ${names}; oc delete pod -n ${project} -l app=${APP}; oc adm uncordon ${names}`);
  try {
    await cordon(true);
    for (const pod of await pods()) await kube.delete(Pods, keyOf(pod));
    await waitFor(`the pod of ${project} to start on ${node}`, hasMoved, WAIT);
  } finally {
    await cordon(false);
  }
  reporter.say(`${node} pulled the image, and the pod started there`);
}
