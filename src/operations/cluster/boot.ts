import type { Pod } from "kubernetes-types/core/v1.js";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { Pods } from "#core/kinds/kubernetes";
import { type KubeList, pathOf } from "#core/kinds/objects";
import { KubeClient } from "#core/kube/client";
import { awaitedLater, forEachConcurrently } from "#core/support/concurrency";
import type { Progress } from "#core/support/progress";
import { type WaitOptions, waitForSuccess } from "#core/support/wait";
import { type BuildImages, installBuildImages } from "#operations/platform/build-images/index";
import { type OciImage, pushImage } from "#operations/platform/image";
import { applyManifest, platformManifests, SERVER } from "#operations/platform/manifests";
import { awaitApis } from "#operations/platform/verify";
import { registryOf } from "#runtime/config/access";
import { RegistryClient } from "#runtime/registry-client/client";
import { BERTH_PORT, GATEWAY, nodeIdentity } from "./addresses.ts";
import { accessTo, type LocalCluster } from "./cluster.ts";
import { controlPlaneParts } from "./control-plane.ts";
import { withCrashLoopWatch } from "./crash-loop-watch.ts";
import { gitHostParts } from "./git-host.ts";
import { gatewayParts } from "./network.ts";
import { imageCachePart } from "./node/image-cache-part.ts";
import { checkNode } from "./node/lifecycle.ts";
import { needsDefaultRoles } from "./node/parts.ts";
import { prepareNode } from "./node/prepare.ts";
import { recordEarlierPulls } from "./node/pull-records.ts";
import { grantPartsTheirRoles } from "./rbac.ts";
import { checkRouter, prepareRouter } from "./router.ts";
import { type PlatformDigests, supervisorOf } from "./run-record.ts";

export type ClusterImages = Record<keyof PlatformDigests, OciImage> & { forBuilds(): Promise<BuildImages> };

/** The API server idles for a second before it writes its default roles and priority classes. Berth needs neither. */
const READYZ_WITHOUT_BOOTSTRAP =
  "/readyz?exclude=poststarthook/rbac/bootstrap-roles&exclude=poststarthook/scheduling/bootstrap-system-priority-classes";

/** Each further request would need a connection, whose handshake costs more than the request. */
const APPLIED_AT_ONCE = 6;

/** Starts every part under a new supervisor, each as soon as what it needs is there, and verifies every node. */
export function boot(cluster: LocalCluster, images: ClusterImages, progress: Progress): Promise<void> {
  const { data, settings, programs, kube } = cluster;
  const supervisor = supervisorOf(data);
  const parts = controlPlaneParts(programs, data.path("cluster"), data.root, settings.proxy);
  const nodes = settings.nodes.map(nodeIdentity);
  const nodeNames = nodes.map(({ name }) => name).join(", ");
  const { forBuilds, ...forNodes } = images;
  // The build images are made in the background, and a failure is thrown where they are awaited.
  const buildImages = awaitedLater(forBuilds());

  return withCrashLoopWatch(data, async (step) => {
    progress("Starting etcd and the Kubernetes API");
    // Parts stop in reverse, so Berth has none of the API server's connections to wait for.
    await supervisor.start(parts.etcd, parts.berth, parts.apiServer, ...gatewayParts(programs, settings));
    const nodeParts = (await Promise.all(nodes.map((node) => prepareNode(cluster, node)))).flat();
    const router = await prepareRouter(cluster);
    await step(parts.apiServer.name, (wait) => awaitReady(kube, wait, READYZ_WITHOUT_BOOTSTRAP));

    progress("Starting Berth's registry and APIs");
    const registered = () => register(cluster);
    await step(parts.apiServer.name, (wait) => waitForSuccess("it to take Berth's objects", registered, wait));
    await supervisor.start(parts.dns, ...(await gitHostParts(data)));
    const bootstrapped = awaitedLater(step(parts.apiServer.name, (wait) => awaitReady(kube, wait)));
    const startNodes = async () => {
      progress(`Starting ${nodeNames}`);
      const recorded = () => recordEarlierPulls(cluster, nodes);
      await step(parts.apiServer.name, (wait) => waitForSuccess("it to list the workloads", recorded, wait));
      await supervisor.start(...nodeParts.filter((part) => !needsDefaultRoles(part)));
      await bootstrapped;
      await supervisor.start(parts.scheduler, ...nodeParts.filter(needsDefaultRoles));
    };
    // A node that has pods waits for the registry and its images, since a failed pull is followed by a back-off.
    const nodesWait = await hasPods(kube);
    const nodesStarted = nodesWait ? undefined : awaitedLater(startNodes());
    await step(parts.berth.name, (wait) => awaitServer(cluster, wait));

    progress("Pushing the platform images");
    const push = (task: (registry: RegistryClient) => Promise<unknown>) =>
      step(parts.berth.name, (wait) => withRegistry(cluster, wait, task));
    const startControllers = async () => {
      await step(parts.berth.name, (wait) => awaitApis(kube, SERVER, wait));
      await bootstrapped;
      // Started sooner, the controller manager's garbage collector would miss Berth's APIs and stall for 30 seconds.
      await supervisor.start(parts.controllerManager, router, imageCachePart(cluster));
    };
    const controllersStarted = awaitedLater(startControllers());
    await push((registry) => pushPlatformImages(registry, forNodes));
    await (nodesStarted ?? startNodes());

    progress(`Checking that ${nodeNames} can pull an image, run it and reach a Service, and that a Route answers`);
    await Promise.all([
      ...nodes.map((node) => checkNode(cluster, node, step)),
      controllersStarted.then(() => checkRouter(cluster, step)),
      // The build images are large, so they are pushed while the checks wait.
      Promise.all([buildImages, controllersStarted]).then(([made]) =>
        push((registry) => installBuildImages(registry, kube, made)),
      ),
    ]);
  });
}

function awaitReady(server: KubeClient, wait: WaitOptions, path = "/readyz"): Promise<void> {
  return waitForSuccess("it to be ready", () => server.request("GET", path, { timeoutMs: 5000 }), wait);
}

async function hasPods(kube: KubeClient): Promise<boolean> {
  const { items } = await kube.request<KubeList<Pod>>("GET", pathOf(Pods, {}), { query: { limit: 1 } });
  return items.length > 0;
}

async function register({ kube, credentials }: LocalCluster): Promise<void> {
  await grantPartsTheirRoles(kube);
  const { berthCa: caBundle, webhookPaths } = credentials;
  const endpoint = { address: GATEWAY, port: BERTH_PORT, caBundle, webhookPaths };
  for (const stage of platformManifests(endpoint))
    await forEachConcurrently(stage, APPLIED_AT_ONCE, (one) => applyManifest(kube, one));
}

async function awaitServer({ settings, credentials }: LocalCluster, wait: WaitOptions): Promise<void> {
  const server = new KubeClient({ server: accessTo(settings, credentials).url, ca: credentials.berthCa });
  await awaitReady(server, wait).finally(() => server.close());
}

async function withRegistry(
  { settings, credentials }: LocalCluster,
  wait: WaitOptions,
  push: (registry: RegistryClient) => Promise<unknown>,
): Promise<void> {
  const access = accessTo(settings, credentials);
  const registry = new RegistryClient(registryOf(access), { ca: credentials.berthCa, token: access.token });
  await waitForSuccess("it to take the platform images", () => push(registry), wait).finally(() => registry.close());
}

function pushPlatformImages(registry: RegistryClient, images: Record<string, OciImage>): Promise<unknown> {
  return Promise.all(
    Object.entries(images).map(([name, image]) => pushImage(registry, `${PLATFORM_PROJECT}/${name}`, "latest", image)),
  );
}
