import type { ObjectMeta } from "kubernetes-types/meta/v1.js";
import type { KubeObject, ObjectKey } from "#core/kinds/objects";
import { REGISTRY } from "#operations/platform/manifests";

// What an installation's objects are called.

/** Where Berth's own pods run. It is no project, so no webhook of Berth's stands between them and their start. */
export const HOME = REGISTRY.namespace;

const inHome = (name: string) => ({ namespace: HOME, name });

export const Names = {
  /** Each of these three is a workload. The first two also name a service account. */
  server: inHome("berth"),
  router: inHome("router"),
  nodeSetup: inHome("node-setup"),
  claim: inHome("berth-data"),
  /** The ConfigMap in which an installation remembers its flags. */
  choices: inHome("berth-install"),
  /** The Secrets that hold what the installer was given. */
  config: inHome("berth-config"),
  registryCertificate: inHome("berth-registry-tls"),
  /** The server makes these: two Secrets, and a ConfigMap with the authority's certificate alone. */
  authority: inHome("berth-authority"),
  routerCertificate: inHome("berth-router-tls"),
  trust: inHome("berth-ca"),
} satisfies Record<string, ObjectKey>;

export const BERTH_UID = 1001;
export const HAPROXY = "/usr/bin/haproxy";

/** Paths in the server's pod. */
export const PodPath = { volume: "/var/lib/berth", config: "/etc/berth/config", certificate: "/etc/berth/tls" };
export const CONFIG_FILE = "config.json";
export const CA_FILE = "ca.crt";
export const ROUTER_PORTS = { http: 8080, https: 8443 };

/** Not one of the common labels, which an application could have too. */
const INSTALLED = "berth.dev/installed";
/** Selects all that an installation is made of. */
export const OURS = `${INSTALLED}=true`;

export function markedAsOurs<T extends KubeObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata?.labels, [INSTALLED]: "true" } } };
}

export function isOurs({ metadata }: KubeObject): boolean {
  return metadata?.labels?.[INSTALLED] === "true";
}

const NAME = "app.kubernetes.io/name";

export function podLabelsOf({ name }: ObjectKey): NonNullable<ObjectMeta["labels"]> {
  return { [NAME]: name };
}

export function podsOf({ namespace, name }: ObjectKey): { namespace?: string; labelSelector: string } {
  return { namespace, labelSelector: `${NAME}=${name}` };
}
