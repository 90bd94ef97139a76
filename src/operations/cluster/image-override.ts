import { parseReference } from "#core/images/reference";
import { fingerprint } from "#core/support/cache";
import { Failure, messageOf } from "#core/support/errors";
import type { Progress } from "#core/support/progress";
import { loadOrSaveImage, type OciImage } from "#operations/platform/image";
import { openOutsideImage } from "#operations/platform/outside-image";
import type { DataDirectory } from "#runtime/config/data-directory";
import { locate, RegistryClient } from "#runtime/registry-client/client";
import { HOST_NAME, lookupFromHost } from "./addresses.ts";
import { readTrust } from "./node/registries.ts";
import type { ClusterSettings } from "./settings.ts";

/** The image that the configuration names for a role, if any. It is saved, so later starts need no registry. */
export async function imageOverride(
  data: DataDirectory,
  settings: ClusterSettings,
  role: "sandbox" | "recycler" | "builder",
  progress: Progress,
): Promise<OciImage | undefined> {
  const name = settings.config.images[role];
  if (name === undefined) return undefined;
  const reference = parseReference(name);
  const { registry } = locate(reference);
  const client = new RegistryClient(registry, {
    ...(await readTrust(settings.config))[registry],
    credentials: settings.config.registries[registry]?.credentials,
    direct: hostPortOf(registry) !== undefined,
    lookup: lookupFromHost,
    timeoutMs: 10_000,
  });
  try {
    return await loadOrSaveImage(data.path("cluster", "images", fingerprint(name)), () => {
      progress(`Copying the ${role} image ${name}`);
      checkReachable(registry, settings);
      return openOutsideImage(client, reference);
    });
  } catch (error) {
    throw new Failure(`images.${role}: ${messageOf(error)}`);
  } finally {
    await client.close();
  }
}

/** This command runs outside the cluster, but must reach no more than the cluster could. */
function checkReachable(registry: string, { isolated, hostPorts }: ClusterSettings): void {
  const port = hostPortOf(registry);
  if (port !== undefined && !hostPorts.includes(port)) {
    throw new Failure(`the cluster cannot reach ${registry} without --host-port ${port}`);
  }
  if (port === undefined && isolated) {
    throw new Failure(
      `an isolated cluster may not use the outside registry ${registry}. ` +
        `Serve the image on the host's loopback, and name it ${HOST_NAME}:PORT with --host-port PORT.`,
    );
  }
}

function hostPortOf(registry: string): number | undefined {
  const [host, port = 443] = registry.split(":");
  return host === HOST_NAME ? Number(port) : undefined;
}
