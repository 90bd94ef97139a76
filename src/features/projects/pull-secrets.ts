import type { TokenRequest } from "kubernetes-types/authentication/v1.js";
import type { Secret, ServiceAccount } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { Namespaces, Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { controllerOf, keyOf, type ObjectKey, pathOf } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import { pullSecretName } from "#core/kube/pull-secret-name";
import { DAY, SECOND } from "#core/support/duration";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";

export const SECRET_TYPE = "kubernetes.io/dockercfg";
const SECRET_KEY = ".dockercfg";
export const NO_LOGINS = { [SECRET_KEY]: btoa("{}") };
/** Set once the secret holds a token. */
const SECRET_REF = "openshift.io/internal-registry-pull-secret-ref";
const TOKEN_LIFE_MS = DAY;
/** A token is replaced when this much of its life has passed. */
const RENEW_AT = 0.6;

export function hasPullSecret(account: ServiceAccount | undefined): boolean {
  return account?.metadata?.annotations?.[SECRET_REF] !== undefined;
}

/** Keeps a fresh credential for the registry, under each of its names, on every service account of every project. */
export function startPullSecretController(context: LeaderContext, cluster: Cluster): void {
  const { names } = context;
  const { kube } = cluster;
  const namespaces = cluster.informer(Namespaces);
  const accounts = cluster.informer(ServiceAccounts);
  const secrets = cluster.informer(Secrets, { fieldSelector: `type=${SECRET_TYPE}` });

  async function renew(account: ServiceAccount, secret: Secret): Promise<Secret> {
    const boundObjectRef = { apiVersion: "v1", kind: "Secret", name: secret.metadata?.name, uid: secret.metadata?.uid };
    const body = { spec: { expirationSeconds: TOKEN_LIFE_MS / SECOND, boundObjectRef } };
    const { status } = await kube.request<TokenRequest>("POST", pathOf(ServiceAccounts, keyOf(account), "token"), {
      body,
    });
    return kube.replace(Secrets, {
      ...secret,
      data: { [SECRET_KEY]: encodeCredentials(names.all, status?.token ?? "") },
    });
  }

  async function reconcile(key: ObjectKey): Promise<{ againInMs: number } | undefined> {
    const account = accounts.get(key);
    const namespace = namespaces.get({ name: key.namespace ?? "" });
    if (
      !account ||
      account.metadata?.deletionTimestamp ||
      !isProject(namespace) ||
      namespace?.metadata?.deletionTimestamp
    )
      return;

    const secretKey = { ...key, name: pullSecretName(key) };
    let secret = secrets.get(secretKey) ?? (await kube.create(Secrets, emptySecret(account, secretKey.name)));
    if (controllerOf(secret)?.uid !== account.metadata?.uid) {
      // It was left by an earlier account of this name, and its token died with that one.
      await kube.delete(Secrets, secretKey, { preconditions: { uid: secret.metadata?.uid } });
      return;
    }
    if (renewalTime(secret, names.all) <= Date.now()) secret = await renew(account, secret);
    const linked = withPullSecret(account, secretKey.name);
    if (linked) await kube.replace(ServiceAccounts, linked);
    // A timer stands still while the machine sleeps, so read the clock often.
    return { againInMs: Math.min(Math.max(renewalTime(secret, names.all) - Date.now(), SECOND), 60 * SECOND) };
  }

  const watches = [
    watch(accounts),
    watch(namespaces, (namespace) => accounts.list(keyOf(namespace).name).map(keyOf)),
    watch(secrets, (secret) => {
      const owner = controllerOf(secret);
      return owner?.kind === ServiceAccounts.kind && { ...keyOf(secret), name: owner.name };
    }),
  ];
  startController(context, { name: "pull-secrets", watches, reconcile });
}

/** A token can only be bound to a secret that exists. */
function emptySecret(
  { metadata: { namespace, name = "", uid = "" } = {} }: ServiceAccount,
  secretName: string,
): Secret {
  const owner = { apiVersion: "v1", kind: ServiceAccounts.kind, name, uid, controller: true };
  return {
    metadata: { namespace, name: secretName, ownerReferences: [owner] },
    type: SECRET_TYPE,
    data: NO_LOGINS,
  };
}

export function encodeCredentials(hosts: readonly string[], token: string): string {
  const auth = btoa(`<token>:${token}`);
  return btoa(JSON.stringify(Object.fromEntries(hosts.map((host) => [host, { auth }]))));
}

/** When the secret needs a new token: at once if it lacks one of the hosts, or cannot be read. */
export function renewalTime({ data }: Secret, hosts: readonly string[]): number {
  try {
    const credentials = JSON.parse(atob(data?.[SECRET_KEY] ?? ""));
    const times = hosts.map((host) => {
      const [, claims = ""] = atob(credentials[host].auth).split(".");
      const { iat, exp } = JSON.parse(Buffer.from(claims, "base64url").toString());
      return (iat + (exp - iat) * RENEW_AT) * SECOND;
    });
    return Math.min(...times) || 0;
  } catch {
    return 0;
  }
}

/** The account with the secret listed everywhere that OpenShift lists it, or undefined if it already is. */
function withPullSecret(account: ServiceAccount, name: string): ServiceAccount | undefined {
  const { metadata, secrets = [], imagePullSecrets = [] } = account;
  const has = (list: { name?: string }[]) => list.some((entry) => entry.name === name);
  if (hasPullSecret(account) && has(secrets) && has(imagePullSecrets)) return undefined;
  return {
    ...account,
    metadata: { ...metadata, annotations: { ...metadata?.annotations, [SECRET_REF]: name } },
    secrets: has(secrets) ? secrets : [...secrets, { name }],
    imagePullSecrets: has(imagePullSecrets) ? imagePullSecrets : [...imagePullSecrets, { name }],
  };
}
