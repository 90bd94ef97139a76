import { authorityBase } from "./access.ts";
import { ensureAuthority, ensureCertificate, type KeyPair } from "./certificates.ts";
import type { DataDirectory } from "./data-directory.ts";

/** What a router serves for the hosts of a domain, from the authority that vouches for the server. */
export async function routerCertificate(data: DataDirectory, domain: string): Promise<KeyPair> {
  const authority = await ensureAuthority(authorityBase(data), "Berth");
  return ensureCertificate(data.path("tls", `router-${domain}`), authority, {
    commonName: "Berth router",
    hosts: [`*.${domain}`, domain],
    usages: ["server"],
  });
}
