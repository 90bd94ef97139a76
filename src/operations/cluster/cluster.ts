import { PLATFORM_PROJECT } from "#core/images/projects";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { KubeClient } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import type { Progress } from "#core/support/progress";
import { type Access, reachableAt } from "#runtime/config/access";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { RouterAddresses } from "#runtime/config/router";
import type { NodeIdentity } from "./addresses.ts";
import type { Cgroups } from "./cgroups.ts";
import { type ClusterCredentials, ensureCredentials } from "./credentials.ts";
import { CLUSTER_PROGRAMS } from "./programs/catalogue.ts";
import { type ClusterPrograms, ensurePrograms } from "./programs/ensure.ts";
import { type PlatformDigests, runningCluster, withClusterLock } from "./run-record.ts";
import { type ClusterSettings, readSettings } from "./settings.ts";

/** A cluster whose supervisor runs, with all that is needed to start parts in it. */
export interface LocalCluster {
  readonly data: DataDirectory;
  readonly settings: ClusterSettings;
  readonly programs: ClusterPrograms;
  readonly credentials: ClusterCredentials;
  readonly cgroups: Cgroups;
  readonly images: PlatformDigests;
  /** A client with the administrator's rights. */
  readonly kube: KubeClient;
}

export function nodeFolder(data: DataDirectory, { name }: NodeIdentity): string {
  return data.path("cluster", "nodes", name);
}

/** The name by which nodes pull a platform image. */
export function pinnedImage(images: PlatformDigests, name: keyof PlatformDigests): string {
  return `${INTERNAL_REGISTRY}/${PLATFORM_PROJECT}/${name}@${images[name]}`;
}

export function accessTo(settings: ClusterSettings, { authority, adminToken: token }: ClusterCredentials): Access {
  const [apiServer, url] = [`https://127.0.0.1:${settings.ports.api}`, `https://127.0.0.1:${settings.ports.berth}`];
  return { apiServer, apiCa: authority.cert, url, token, router: routerAddresses(settings) };
}

export function routerAddresses({ config, ports }: ClusterSettings): RouterAddresses {
  const at = (port: number) => reachableAt({ address: config.router.bind, port });
  return { http: at(ports.http), https: at(ports.https) };
}

export function adminClient({ apiServer, apiCa, token }: Access): KubeClient {
  return new KubeClient({ server: apiServer, ca: apiCa, token });
}

/** Runs `change` on a verified, running cluster, under the lock that keeps other commands out. */
export async function withRunningCluster<T>(
  data: DataDirectory,
  progress: Progress,
  change: (cluster: LocalCluster) => Promise<T>,
): Promise<T> {
  const notRunning = new Failure(`no verified cluster is running from ${data.root}; start it with \`berth up\``);
  if (!(await data.isClaimed())) throw notRunning;
  return withClusterLock(data, progress, async () => {
    const [settings, record] = await Promise.all([readSettings(data), runningCluster(data)]);
    if (!settings || !record?.cgroups || !record.verified) throw notRunning;
    const programs = await ensurePrograms(CLUSTER_PROGRAMS, progress);
    const credentials = await ensureCredentials(data);
    const kube = adminClient(accessTo(settings, credentials));
    const { cgroups, verified: images } = record;
    return change({ data, settings, programs, credentials, kube, cgroups, images }).finally(() => kube.close());
  });
}
