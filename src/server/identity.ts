import { PLATFORM_PROJECT } from "#core/images/projects";
import { publishedNames, publishName } from "#core/images/published-names";
import { BUILT_IN_REGISTRY_NAMES, RegistryNames } from "#core/images/registry-names";
import { ESSENTIAL } from "#core/store/group-commit";
import { writeWhenThereIsRoom } from "#core/support/periodic";
import { ensureCertificate, type KeyPair } from "#runtime/config/certificates";
import type { Config } from "#runtime/config/config";
import type { DataDirectory } from "#runtime/config/data-directory";
import { ownAuthority } from "#runtime/config/own-authority";
import type { Context } from "#runtime/controller/context";

// The names that the server goes by, and the certificate that vouches for them.

/** The name by which a cluster's API server reaches Berth. Under it, the certificate is always Berth's own. */
export const SERVICE_HOST = `berth.${PLATFORM_PROJECT}.svc`;

export async function servingCertificate(
  data: DataDirectory,
  addresses: string[],
  aliases: string[],
): Promise<{ authority: KeyPair; serving: KeyPair }> {
  const registryHosts = [...BUILT_IN_REGISTRY_NAMES, ...aliases].map((name) =>
    name.replace(/:\d+$/, "").replace(/[[\]]/g, ""),
  );
  const hosts = [...new Set(["localhost", "127.0.0.1", "::1", ...addresses, SERVICE_HOST, ...registryHosts])];
  const authority = await ownAuthority(data);
  const serving = await ensureCertificate(data.path("tls", "server"), authority, {
    commonName: "Berth server",
    hosts,
    usages: ["server"],
  });
  return { authority, serving };
}

export async function registryNames(
  context: Pick<Context, "store" | "log" | "signal">,
  { internal, published }: { internal: string; published: string },
  { registry, shortNames }: Config,
): Promise<RegistryNames> {
  const { store } = context;
  await writeWhenThereIsRoom(context, "recording the registry's name", () =>
    store.write((tx) => publishName(tx, published), ESSENTIAL),
  );
  const former = await publishedNames(store.db);
  return new RegistryNames({ internal, published, others: [...registry.aliases, ...former], shortNames });
}
