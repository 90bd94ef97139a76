import { readUserFile } from "#core/support/files";
import { hostsToml, ownRegistryNames } from "#operations/platform/containerd-hosts";
import type { Config } from "#runtime/config/config";
import { apiHostOf } from "#runtime/registry-client/client";
import { BERTH_PORT, GATEWAY } from "../addresses.ts";

export const REGISTRY_FOLDER = "/etc/containerd/registries";

/** Where nodes really find Berth's registry, whichever of its names a pod uses. */
export const REGISTRY_ENDPOINT = `${GATEWAY}:${BERTH_PORT}`;

/** How to trust a registry. `ca` is PEM text. */
export interface RegistryTrust {
  insecure?: boolean;
  ca?: string;
}

/** The outside registries of a configuration, with their certificates read. */
export async function readTrust({ registries }: Config): Promise<Record<string, RegistryTrust>> {
  const trust: Record<string, RegistryTrust> = {};
  for (const [name, { insecure, ca }] of Object.entries(registries)) {
    trust[name] = { insecure, ca: ca && (await readUserFile(ca, `the certificates of ${name}`)) };
  }
  return trust;
}

/** containerd's `hosts.toml` for each registry, with the certificates that they name. */
export function registryFiles(
  berthCa: string,
  aliases: string[],
  outside: Record<string, RegistryTrust>,
): Record<string, string> {
  const files: Record<string, string> = {};
  const add = (name: string, endpoint: string, trust: RegistryTrust) => {
    files[`${REGISTRY_FOLDER}/${name}/hosts.toml`] = hostsToml(endpoint, trust);
    if (trust.ca) files[`${REGISTRY_FOLDER}/${name}/ca.crt`] = trust.ca;
  };
  for (const [name, trust] of Object.entries(outside)) add(name, apiHostOf(name), trust);
  for (const name of ownRegistryNames(aliases)) add(name, REGISTRY_ENDPOINT, { ca: berthCa });
  return files;
}
