import { createPrivateKey, X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { SECOND } from "#core/support/duration";
import { Failure, messageOf } from "#core/support/errors";
import { readUserFile } from "#core/support/files";
import type { Log } from "#core/support/log";
import { periodically } from "#core/support/periodic";
import { SERVICE_HOST } from "./identity.ts";
import type { Tls } from "./listener.ts";

/** The files of a certificate that the operator brings: the chain, and its key. */
export interface CertificateFiles {
  cert: string;
  key: string;
}

export type GivenCertificate = NonNullable<Tls["preferred"]> & {
  /** The host names and IPv4 addresses that it lists, wildcards aside. */
  hosts: string[];
};

const LISTED_HOST = /^(?:DNS|IP Address):([a-z0-9.-]+)$/i;
const REREAD_EVERY_MS = 2 * SECOND;

/** It is served under the names that it has. The cluster and Berth's own commands go on getting Berth's. */
export async function readGivenCertificate(files: CertificateFiles): Promise<GivenCertificate> {
  const cert = await readUserFile(files.cert, "the certificate");
  const key = await readUserFile(files.key, "the key");
  const leaf = parsed(`${files.cert} is not a PEM certificate`, () => new X509Certificate(cert));
  const privateKey = parsed(`${files.key} is not a PEM key without a passphrase`, () => createPrivateKey(key));
  if (!leaf.checkPrivateKey(privateKey)) throw new Failure(`${files.key} is not the key of ${files.cert}`);
  parsed(`${files.cert} cannot be served`, () => createSecureContext({ cert, key }));
  const hasAddresses = /(^|, )IP Address:/.test(leaf.subjectAltName ?? "");
  const suits = (name: string | undefined) =>
    name === undefined ? hasAddresses : name !== SERVICE_HOST && leaf.checkHost(name) !== undefined;
  const hosts = (leaf.subjectAltName ?? "").split(", ").flatMap((entry) => entry.match(LISTED_HOST)?.[1] ?? []);
  return { cert, key, suits, hosts };
}

/** Reads the files again and again, which also sees a link that is swapped. A broken pair is not taken up. */
export function followGivenCertificate(
  context: { log: Log; signal: AbortSignal },
  files: CertificateFiles,
  first: GivenCertificate,
  onChange: (certificate: GivenCertificate) => void,
): Promise<void> {
  let [current, complaint] = [first, ""];
  return periodically(context, "reloading the certificate", REREAD_EVERY_MS, async () => {
    try {
      const isSame = (await readUserFile(files.cert, "the certificate")) === current.cert;
      if (!isSame) {
        current = await readGivenCertificate(files);
        onChange(current);
        context.log.info({ file: files.cert }, "serving a new certificate");
      }
      complaint = "";
    } catch (error) {
      if (messageOf(error) === complaint) return;
      complaint = messageOf(error);
      throw error;
    }
  });
}

function parsed<T>(problem: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new Failure(`${problem}: ${messageOf(error)}`);
  }
}
