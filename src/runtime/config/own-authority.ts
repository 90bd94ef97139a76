import type { Certificate } from "./certificates.ts";
import { ensureAuthority, ensureCertificate, type KeyPair, savePair } from "./certificates.ts";
import type { DataDirectory } from "./data-directory.ts";

const baseOf = (data: DataDirectory) => data.path("tls", "ca");

/** The certificate authority that signs the server's and the router's certificates. It is made on first use. */
export function ownAuthority(data: DataDirectory): Promise<KeyPair> {
  return ensureAuthority(baseOf(data), "Berth");
}

/** Replaces this directory's certificate authority with the one that all replicas share. */
export async function adoptAuthority(data: DataDirectory, shared: Certificate): Promise<void> {
  await savePair(baseOf(data), shared);
}

/** The router's wildcard certificate for a domain. */
export async function routerCertificate(data: DataDirectory, domain: string): Promise<KeyPair> {
  return ensureCertificate(data.path("tls", `router-${domain}`), await ownAuthority(data), {
    commonName: "Berth router",
    hosts: [`*.${domain}`, domain],
    usages: ["server"],
  });
}
