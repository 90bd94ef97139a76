import { Nodes, Services } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { hostAndPort } from "#core/support/address";
import { mapConcurrently } from "#core/support/concurrency";
import { Failure, messageOf } from "#core/support/errors";
import type { Manifest } from "#operations/platform/manifest";
import { applyManifest, REGISTRY } from "#operations/platform/manifests";
import { addressesOf } from "#server/node-addresses";
import type { Errand } from "./errand.ts";
import { tryImage } from "./image-trial.ts";
import { installationManifests } from "./manifests.ts";
import { HOME, Names } from "./names.ts";
import { type Choices, makePlan, needsVolume, type Plan, readPlan, registryNameOf, type Wishes } from "./plan.ts";
import { checkCluster, checkPlanFits, requireClusterAdmin } from "./preflight.ts";
import { awaitDeployment } from "./readiness.ts";
import { awaitRegistration, type NodeReport, type PlatformImages, verifyInstallation } from "./verify.ts";

export interface InstallReport {
  image: string;
  /** `name` is the one in pods, and `address` one at which to push from outside. */
  registry: { name: string; address: string };
  router: { http: string; https: string };
  nodes: NodeReport[];
}

/** What takes time to make, and so is asked for only once nothing else stands in the way. */
export interface Supplies {
  /** Pushes Berth's own image, and gives the name by which nodes pull it. */
  pushOwnImage?(): Promise<string>;
  platformImages(): Promise<PlatformImages>;
}

/** Installs or upgrades, and returns once that is verified. Every step can be repeated. */
export async function install(errand: Errand, wishes: Wishes, supplies: Supplies): Promise<InstallReport> {
  const { kube, wait, progress } = errand;
  const manifestsOf = (plan: Plan) => installationManifests(plan, { withSecrets: true });
  const apply = (stage: Manifest[]) => mapConcurrently(stage, 8, (one) => applyManifest(kube, one));
  progress(`Checking the cluster at ${kube.server}`);
  await checkCluster(kube);
  const earlier = await readPlan(kube);
  const draft = await makePlan(wishes, earlier);
  const drafted = manifestsOf(draft);
  await checkPlanFits(kube, draft, Object.values(drafted).flat(), earlier);
  const named = (await supplies.pushOwnImage?.()) ?? draft.choices.image;
  const images = await supplies.platformImages();

  progress(`Trying ${named} on a node`);
  await apply(drafted.namespaces);
  const image = await tryImage(kube, { ...draft.choices, image: named }, wait);
  const choices = { ...draft.choices, image };
  const { foundations, server, registrations, attendants } = manifestsOf({ ...draft, choices });
  try {
    progress(`${earlier ? "Bringing up to date" : "Starting"} the server in ${HOME}`);
    await apply(foundations);
    // A server that finds data adopts its pods at once. The garbage collector would delete them if it asked for their
    // owner and got the 404 of an API that is not registered.
    if (earlier || !needsVolume(draft.config)) await apply(registrations);
    await apply(server);
    await awaitDeployment(kube, Names.server, wait);
    // Otherwise only now, since an API that does not answer hinders discovery and the deletion of every namespace.
    await apply([...registrations, ...attendants]);
    return await finish(errand, choices, images);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw new Failure(`${messageOf(error)}\nWhat was set up stays. Run berth install again, or berth uninstall.`);
  }
}

/** The end of `install`, for manifests that something else applied. */
export async function verifyOnly(errand: Errand, supplies: Supplies): Promise<InstallReport> {
  const { kube, wait } = errand;
  await requireClusterAdmin(kube);
  const plan = await readPlan(kube);
  if (!plan) throw new Failure(`the cluster at ${kube.server} has no installation of Berth`);
  const images = await supplies.platformImages();
  await awaitDeployment(kube, Names.server, wait);
  return finish(errand, plan.choices, images);
}

async function finish(errand: Errand, choices: Choices, images: PlatformImages): Promise<InstallReport> {
  await awaitRegistration(errand);
  const nodes = await verifyInstallation(errand, choices, images);
  const [[address = ""], [http = "", https = ""]] = await Promise.all([
    addressesOfService(errand.kube, REGISTRY.name),
    addressesOfService(errand.kube, Names.router.name),
  ]);
  const registry = { name: registryNameOf(choices), address: choices.registryHost ?? address };
  return { image: choices.image, registry, router: { http, https }, nodes };
}

/** For each port, where one of the nodes serves it. */
async function addressesOfService(kube: KubeClient, name: string): Promise<string[]> {
  const [address = ""] = (await kube.list(Nodes)).items.flatMap(addressesOf);
  const { spec } = await kube.get(Services, { namespace: HOME, name });
  return (spec?.ports ?? []).map(({ nodePort = 0 }) => hostAndPort(address, nodePort));
}
