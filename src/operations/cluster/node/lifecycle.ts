import { rm } from "node:fs/promises";
import { Nodes, Pods } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { Failure } from "#core/support/errors";
import { didYouMean } from "#core/support/nearest";
import type { Progress } from "#core/support/progress";
import { verifyNode } from "#operations/platform/verify";
import type { DataDirectory } from "#runtime/config/data-directory";
import { type NodeIdentity, nodeIdentity } from "../addresses.ts";
import { childCgroups, removeCgroups } from "../cgroups.ts";
import { type LocalCluster, nodeFolder, pinnedImage, withRunningCluster } from "../cluster.ts";
import { type RunStep, withCrashLoopWatch } from "../crash-loop-watch.ts";
import { grantPartsTheirRoles } from "../rbac.ts";
import { supervisorOf } from "../run-record.ts";
import { freeNodeNumber, writeSettings } from "../settings.ts";
import { partNamesOf } from "./parts.ts";
import { forgetNode } from "./policy-part.ts";
import { prepareNode } from "./prepare.ts";

/** Adds a node with an empty image cache, and gives its name once it has passed its verification. */
export function addNode(data: DataDirectory, progress: Progress): Promise<string> {
  return withRunningCluster(data, progress, async (cluster) => {
    const { settings } = cluster;
    const number = freeNodeNumber(settings.nodes);
    const identity = nodeIdentity(number);
    await rm(nodeFolder(data, identity), { recursive: true, force: true });
    await writeSettings(data, { ...settings, nodes: [...settings.nodes, number] });
    await startAndVerify(cluster, identity, progress);
    return identity.name;
  });
}

export function startNode(data: DataDirectory, name: string, progress: Progress): Promise<void> {
  return withRunningCluster(data, progress, (cluster) => startAndVerify(cluster, nodeNamed(cluster, name), progress));
}

/** Stops a node without telling Kubernetes, which notices by itself, as it would with a real machine. */
export function stopNode(data: DataDirectory, name: string, progress: Progress): Promise<void> {
  return withRunningCluster(data, progress, (cluster) => stopParts(cluster, nodeNamed(cluster, name), progress));
}

export function removeNode(data: DataDirectory, name: string, progress: Progress): Promise<void> {
  return withRunningCluster(data, progress, async (cluster) => {
    const { kube, settings } = cluster;
    const identity = nodeNamed(cluster, name);
    const nodes = settings.nodes.filter((number) => nodeIdentity(number).name !== name);
    if (nodes.length === 0) throw new Failure(`${name} is the only node; add another first, with \`berth node add\``);
    await stopParts(cluster, identity, progress);

    progress(`Removing ${name} with its pods, images and volumes`);
    await kube.delete(Nodes, { name });
    // Kubernetes would wait a minute for the node to return before it replaced them.
    const { items: pods } = await kube.list(Pods, { fieldSelector: `spec.nodeName=${name}` });
    await Promise.all(pods.map((pod) => kube.delete(Pods, keyOf(pod), { gracePeriodSeconds: 0 })));
    await writeSettings(data, { ...settings, nodes });
    await rm(nodeFolder(data, identity), { recursive: true, force: true });
  });
}

export function checkNode({ kube, images }: LocalCluster, { name }: NodeIdentity, step: RunStep): Promise<void> {
  const probeImages = { probe: pinnedImage(images, "probe"), recycler: pinnedImage(images, "recycler") };
  return step(`${name}-kubelet`, (wait) => verifyNode(kube, name, probeImages, wait));
}

async function startAndVerify(cluster: LocalCluster, identity: NodeIdentity, progress: Progress): Promise<void> {
  const supervisor = supervisorOf(cluster.data);
  if (!(await supervisor.list()).some(({ name }) => name === identity.name)) {
    progress(`Starting ${identity.name}`);
    await grantPartsTheirRoles(cluster.kube);
    await supervisor.start(...(await prepareNode(cluster, identity)));
  }
  progress(`Checking that ${identity.name} can pull an image, run it and reach a Service`);
  await withCrashLoopWatch(cluster.data, (step) => checkNode(cluster, identity, step));
}

async function stopParts({ data, cgroups }: LocalCluster, identity: NodeIdentity, progress: Progress): Promise<void> {
  progress(`Stopping ${identity.name}`);
  await supervisorOf(data).stop(partNamesOf(identity));
  await forgetNode(data, identity);
  await removeCgroups(childCgroups(cgroups, identity.name));
}

function nodeNamed({ settings }: LocalCluster, name: string): NodeIdentity {
  const nodes = settings.nodes.map(nodeIdentity);
  const found = nodes.find((node) => node.name === name);
  if (found) return found;
  const names = nodes.map((node) => node.name);
  throw new Failure(`there is no node "${name}".${didYouMean(name, names)}`);
}
