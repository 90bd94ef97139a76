import { generateKeyPair, X509Certificate } from "node:crypto";
import { promisify } from "node:util";
import type { Secret, Service } from "kubernetes-types/core/v1.js";
import { Services } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { certificateIn, tlsContents } from "#core/kube/secrets";
import { DAY, timestamp } from "#core/support/duration";
import { unlessThrows } from "#core/support/errors";
import { dnsNameProblem } from "#runtime/api/schema";
import { type Certificate, isStillValid, issueCertificate } from "#runtime/config/certificates";
import { annotationOf, hasAnnotations, inBothSpellings } from "./annotations.ts";
import { RESERVED_HOSTS, serviceHosts, withoutPort } from "./authority.ts";

// The Secret that a Service asks for. Its names come from the Service's own, and from nothing that a user can write.

/** It is renewed halfway, which gives a program that reads it only once a year to be restarted. */
const LIFE_MS = 2 * 365 * DAY;

export function secretNameOf(service: Service): string | undefined {
  return annotationOf(service, "serving-cert-secret-name");
}

/** A headless Service also gets the names of its pods. */
function hostsOf(service: Service): string[] {
  const { namespace, name } = keyOf(service);
  const hosts = serviceHosts(`${name}.${namespace}.`);
  return service.spec?.clusterIP === "None" ? [...hosts, ...hosts.map((host) => `*.${host}`)] : hosts;
}

/** Why the Service can have no certificate, whatever Secrets there are. */
export function requestProblem(service: Service, registryNames: readonly string[]): string | undefined {
  const reserved = [...RESERVED_HOSTS, ...registryNames.map(withoutPort)];
  const taken = hostsOf(service).find((host) => reserved.includes(host));
  if (taken) return `${taken} is a name of the API server or of Berth, and gets no service certificate`;
  const problem = dnsNameProblem(secretNameOf(service) ?? "");
  return problem && `the name of the Secret ${problem}`;
}

/** Why a Secret may not be overwritten. One that was made for an earlier Service of this name may, as after an export. */
export function conflictWith(secret: Secret, service: Service): string | undefined {
  const origin = annotationOf(secret, "originating-service-name");
  if (origin === keyOf(service).name) return undefined;
  const whose = origin ? "was made for another Service" : "was not made for a Service";
  return `the Secret ${keyOf(secret).name} exists and ${whose}; delete it, or ask for another name`;
}

export function isCurrent(secret: Secret, service: Service, authority: Certificate): boolean {
  const stored = certificateIn(secret);
  return Boolean(
    unlessThrows(() => isStillValid(stored, authority, { hosts: hostsOf(service) }, LIFE_MS / 2)) &&
      stored.cert.endsWith(authority.cert) &&
      hasAnnotations(secret, annotationsFor(service, stored.cert)) &&
      secret.metadata?.ownerReferences?.some(({ uid }) => uid === service.metadata?.uid),
  );
}

/** Scripts that fill a key store count on OpenShift's kind of key. */
async function newKey(): Promise<string> {
  const { privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: 2048 });
  return privateKey.export({ type: "pkcs1", format: "pem" }).toString();
}

/** The Secret with a new certificate, and a new key unless one is given. What else `existing` has stays. */
export async function issueSecret(
  service: Service,
  authority: Certificate,
  existing: Secret = {},
  unusedKey?: string,
): Promise<Secret> {
  const { namespace, name, uid = "" } = { ...service.metadata, ...keyOf(service) };
  const hosts = hostsOf(service);
  const key = unusedKey ?? (await newKey());
  const subject = { commonName: hosts[0] ?? name, hosts, usages: ["server" as const] };
  const { cert } = await issueCertificate(authority, subject, { key, lifeMs: LIFE_MS });
  // Some clients count on the authority in the chain.
  const { type, data } = tlsContents({ cert: cert + authority.cert, key });

  const { annotations, ownerReferences = [] } = existing.metadata ?? {};
  const otherOwners = ownerReferences.filter((owner) => owner.kind !== Services.kind || owner.name !== name);
  const metadata = {
    ...existing.metadata,
    namespace,
    name: secretNameOf(service),
    annotations: { ...annotations, ...annotationsFor(service, cert) },
    ownerReferences: [...otherOwners, { apiVersion: "v1", kind: Services.kind, name, uid }],
  };
  return { type, ...existing, metadata, data: { ...existing.data, ...data } };
}

function annotationsFor(service: Service, cert: string): Record<string, string> {
  return inBothSpellings({
    "originating-service-name": keyOf(service).name,
    "originating-service-uid": service.metadata?.uid ?? "",
    expiry: timestamp(Date.parse(new X509Certificate(cert).validTo)),
  });
}
