import { generateKeyPairSync, randomBytes } from "node:crypto";
import { formatKubeconfig } from "#core/kube/kubeconfig";
import { readIfPresent, writeAtomically } from "#core/support/files";
import { type WebhookPaths, webhookPaths } from "#features/admission/paths";
import { TOKEN_WEBHOOK_PATH } from "#features/users/paths";
import { ADMIN_USER } from "#runtime/auth/authority";
import { ROUTER_USER, SERVER_USER } from "#runtime/auth/roles";
import { adminToken } from "#runtime/config/access";
import {
  type CertificateSubject,
  ensureAuthority,
  ensureCertificate,
  type KeyPair,
} from "#runtime/config/certificates";
import type { DataDirectory } from "#runtime/config/data-directory";
import { ownAuthority } from "#runtime/config/own-authority";
import { API_SERVICE_ADDRESS, API_URL, BERTH_PORT, CLUSTER_DOMAIN, GATEWAY } from "./addresses.ts";

/** containerd pulls the sandbox image itself, with no pod's secret to use, so it has a user of its own. */
const NODE_PULLER = "berth:node-puller";
export const DNS_USER = "berth:dns";
export const POLICY_USER = "berth:network-policy";
export const KUBELET_CLIENT = "berth:kubelet-client";
export const FRONT_PROXY = "front-proxy";

/** The secrets that are needed outside the control plane's folder. */
export interface ClusterCredentials {
  /** Kubernetes's certificate authority. */
  readonly authority: KeyPair;
  /** The certificate authority of Berth's server, as PEM text. */
  readonly berthCa: string;
  readonly webhookPaths: WebhookPaths;
  readonly adminToken: string;
  readonly pullerToken: string;
}

const API_HOSTS = [
  ...["127.0.0.1", "localhost", GATEWAY, API_SERVICE_ADDRESS],
  ...["kubernetes", "kubernetes.default", "kubernetes.default.svc", `kubernetes.default.svc.${CLUSTER_DOMAIN}`],
];

/** The user that each kubeconfig in `pki/` stands for. */
const API_CLIENTS = {
  "controller-manager": "system:kube-controller-manager",
  scheduler: "system:kube-scheduler",
  dns: DNS_USER,
  "network-policy": POLICY_USER,
  berth: SERVER_USER,
  router: ROUTER_USER,
};

/** Fills `cluster/pki/`, keeping what is there and still good. */
export async function ensureCredentials(data: DataDirectory): Promise<ClusterCredentials> {
  const pki = (name: string) => data.path("cluster", "pki", name);
  // Separate authorities: etcd trusts any certificate from its own, and aggregated APIs any user that the proxy names.
  const [authority, etcd, frontProxy, berth] = await Promise.all([
    ensureAuthority(pki("ca"), "Berth Kubernetes"),
    ensureAuthority(pki("etcd-ca"), "Berth etcd"),
    ensureAuthority(pki("front-proxy-ca"), "Berth front proxy"),
    ownAuthority(data),
  ]);
  const [admin, puller] = await Promise.all([
    adminToken(data),
    ensureSecret(pki("node-puller.token"), () => randomBytes(32).toString("base64url")),
    ensureSecret(pki("service-accounts.key"), signingKey),
    ensureCertificate(pki("apiserver"), authority, {
      commonName: "kube-apiserver",
      hosts: API_HOSTS,
      usages: ["server"],
    }),
    ensureCertificate(pki("kubelet-client"), authority, clientSubject(KUBELET_CLIENT)),
    ensureCertificate(pki("etcd"), etcd, { commonName: "etcd", hosts: ["127.0.0.1"], usages: ["server", "client"] }),
    ensureCertificate(pki("etcd-client"), etcd, clientSubject("kube-apiserver")),
    ensureCertificate(pki("front-proxy"), frontProxy, clientSubject(FRONT_PROXY)),
    ...Object.entries(API_CLIENTS).map(async ([name, user]) => {
      const pair = await ensureCertificate(pki(name), authority, clientSubject(user));
      await writeAtomically(pki(`${name}.kubeconfig`), kubeconfigFor(pair, authority));
    }),
  ]);
  const tokens = [`${admin},${ADMIN_USER},${ADMIN_USER},system:masters`, `${puller},${NODE_PULLER},${NODE_PULLER}`];
  await writeAtomically(pki("tokens.csv"), `${tokens.join("\n")}\n`);
  const webhook = { server: `https://${GATEWAY}:${BERTH_PORT}${TOKEN_WEBHOOK_PATH}`, ca: berth.cert };
  await writeAtomically(pki("token-webhook.kubeconfig"), formatKubeconfig(webhook, "kube-apiserver"));
  return {
    authority,
    berthCa: berth.cert,
    webhookPaths: webhookPaths(berth.key),
    adminToken: admin,
    pullerToken: puller,
  };
}

export function clientSubject(commonName: string): CertificateSubject {
  return { commonName, usages: ["client"] };
}

/** A kubeconfig for use inside the cluster's network. */
export function kubeconfigFor({ cert, key }: KeyPair, authority: KeyPair): string {
  return formatKubeconfig({ server: API_URL, ca: authority.cert, cert, key }, "part");
}

async function ensureSecret(path: string, make: () => string): Promise<string> {
  const stored = await readIfPresent(path);
  if (stored) return stored;
  const secret = make();
  await writeAtomically(path, secret);
  return secret;
}

function signingKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return privateKey.export({ type: "sec1", format: "pem" }).toString();
}
