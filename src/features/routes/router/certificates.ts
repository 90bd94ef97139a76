import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { Failure, messageOf, unlessThrows } from "#core/support/errors";
import type { Route } from "../route.ts";

// HAProxy is given only PEM text that was written here, from what was parsed.

/** A certificate, its chain and its key as one file, or a `Failure` that says what is wrong with them. */
export function servingBundle({ certificate = "", key, caCertificate }: NonNullable<Route["spec"]["tls"]>): string {
  const [leaf, ...chain] = readCertificates("certificate", certificate);
  if (caCertificate) chain.push(...readCertificates("caCertificate", caCertificate));
  const privateKey = readKey(key || certificate);
  if (!leaf.checkPrivateKey(privateKey)) throw new Failure("the key does not belong to the certificate");

  const pair = { cert: pemOf([leaf, ...chain]), key: privateKey.export({ type: "pkcs8", format: "pem" }).toString() };
  try {
    // The level of current distributions, which refuses SHA-1 and RSA keys under 2048 bits.
    createSecureContext({ ...pair, ciphers: "DEFAULT@SECLEVEL=2" });
  } catch (error) {
    throw new Failure(`the certificate cannot be served: ${messageOf(error).split("::").at(-1)}`);
  }
  return pair.cert + pair.key;
}

/** Certificates to trust, as one file. */
export function trustBundle(field: string, text: string): string {
  return pemOf(readCertificates(field, text));
}

function readCertificates(field: string, text: string): [X509Certificate, ...X509Certificate[]] {
  const [first, ...others] = blocksOf(text, "CERTIFICATE").map((block) => {
    const certificate = unlessThrows(() => new X509Certificate(block));
    if (!certificate) throw new Failure(`${field} has a damaged certificate`);
    return certificate;
  });
  if (!first) throw new Failure(`${field} has no certificate in PEM form`);
  return [first, ...others];
}

function readKey(text: string): KeyObject {
  const [block] = blocksOf(text, "PRIVATE KEY");
  if (!block) throw new Failure("key has no private key in PEM form");
  const key = unlessThrows(() => createPrivateKey({ key: block, passphrase: "" }));
  if (!key) throw new Failure("the key is damaged, or needs a passphrase");
  if (key.asymmetricKeyType === "rsa" || key.asymmetricKeyType === "ec") return key;
  throw new Failure(`the key is of type ${key.asymmetricKeyType}; only RSA and ECDSA keys are served`);
}

/** The PEM blocks of a kind, whatever stands between them, and whatever their line endings and indentation. */
function blocksOf(text: string, kind: string): string[] {
  const lines = text.split(/[\r\n]+/).map((line) => line.trim());
  const pieces = lines.join("\n").split(/(?=-----BEGIN )/);
  return pieces.filter((piece) => piece.startsWith("-----BEGIN ") && piece.split("\n")[0]?.endsWith(` ${kind}-----`));
}

function pemOf(certificates: X509Certificate[]): string {
  return [...new Set(certificates.map(String))].join("");
}
