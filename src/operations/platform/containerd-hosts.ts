import { INTERNAL_REGISTRY, RegistryNames } from "#core/images/registry-names";

/** Every name that a pod may use for Berth's registry. */
export function ownRegistryNames(aliases: string[]): readonly string[] {
  return new RegistryNames({ internal: INTERNAL_REGISTRY, published: INTERNAL_REGISTRY, others: aliases }).all;
}

/** The `hosts.toml` that sends containerd to an endpoint. It expects the certificates beside it, in `ca.crt`. */
export function hostsToml(endpoint: string, { insecure, ca }: { insecure?: boolean; ca?: string | true }): string {
  const [https, http] = [JSON.stringify(`https://${endpoint}`), JSON.stringify(`http://${endpoint}`)];
  // containerd tries each [host] and then the server. It wants the table even when there is no such host.
  const lines = insecure
    ? [`server = ${http}`, `[host.${https}]`, "skip_verify = true"]
    : [`server = ${https}`, ...(ca ? ['ca = "ca.crt"'] : []), "[host]"];
  return `${lines.join("\n")}\n`;
}
