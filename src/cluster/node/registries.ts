import { BUILT_IN_REGISTRY_NAMES, INTERNAL_REGISTRY, RegistryNames } from "../../images/registry-names.ts";
import { apiHostOf } from "../../registry/client/client.ts";
import { BERTH_PORT, GATEWAY } from "../addresses.ts";

export const REGISTRY_FOLDER = "/etc/containerd/registries";

/** Where nodes really find Berth's registry, whichever of its names a pod uses. */
export const REGISTRY_ENDPOINT = `${GATEWAY}:${BERTH_PORT}`;

/** How to trust a registry. `ca` is PEM text. */
export interface Trust {
  insecure?: boolean;
  ca?: string;
}

/** containerd's `hosts.toml` for each registry, with the certificates that they name. */
export function registryFiles(
  berthCa: string,
  aliases: string[],
  outside: Record<string, Trust>,
): Record<string, string> {
  const others = [...BUILT_IN_REGISTRY_NAMES, ...aliases];
  const ownNames = new RegistryNames({ internal: INTERNAL_REGISTRY, published: INTERNAL_REGISTRY, others }).all;
  return Object.fromEntries([
    ...Object.entries(outside).flatMap(([name, trust]) => hostFiles(name, apiHostOf(name), trust)),
    ...ownNames.flatMap((name) => hostFiles(name, REGISTRY_ENDPOINT, { ca: berthCa })),
  ]);
}

function hostFiles(name: string, endpoint: string, { insecure, ca }: Trust): [string, string][] {
  const folder = `${REGISTRY_FOLDER}/${name}`;
  const [https, http] = [JSON.stringify(`https://${endpoint}`), JSON.stringify(`http://${endpoint}`)];
  // containerd tries each [host] and then the server. It wants the table even when there is no such host.
  const lines = insecure
    ? [`server = ${http}`, `[host.${https}]`, "skip_verify = true"]
    : [`server = ${https}`, ...(ca ? ['ca = "ca.crt"'] : []), "[host]"];
  const hosts: [string, string] = [`${folder}/hosts.toml`, `${lines.join("\n")}\n`];
  return ca ? [hosts, [`${folder}/ca.crt`, ca]] : [hosts];
}
