import type { Secret } from "kubernetes-types/core/v1.js";
import type { ImageReference } from "#core/images/reference";
import { Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { loginsFor } from "#services/pull-check/outside-registry";
import type { ClusterView } from "./cluster-view.ts";
import type { PullIdentity } from "./needs.ts";

/** The pull secrets that a pod has, or would get. */
export interface Keyring {
  secrets: Secret[];
  /** The names of those that do not exist. */
  missing: string[];
  /** Whether there may be more, which could not be read. */
  isPartial: boolean;
}

export async function readKeyring(view: ClusterView | undefined, identity: PullIdentity | undefined): Promise<Keyring> {
  if (!identity || !view) return { secrets: [], missing: [], isPartial: false };
  const { namespace, serviceAccount } = identity;
  const account = serviceAccount ? await view.find(ServiceAccounts, { namespace, name: serviceAccount }) : null;
  const keyring: Keyring = { secrets: [], missing: [], isPartial: account === undefined };
  for (const name of account?.imagePullSecrets?.flatMap((secret) => secret.name || []) ?? identity.secrets) {
    const secret = await view.find(Secrets, { namespace, name });
    if (secret) keyring.secrets.push(secret);
    else if (secret === null) keyring.missing.push(name);
    else keyring.isPartial = true;
  }
  const added = !account && identity.added && (await view.find(Secrets, { namespace, name: identity.added }));
  if (added) keyring.secrets.push(added);
  return keyring;
}

/** Whether it is certain that no secret is meant for this image. */
export function hasNoLogin({ secrets, missing, isPartial }: Keyring, image: ImageReference): boolean {
  return !isPartial && missing.length === 0 && loginsFor(secrets, image).length === 0;
}
