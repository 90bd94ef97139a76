import type { Secret } from "kubernetes-types/core/v1.js";
import { Secrets } from "#core/kinds/kubernetes";
import type { KubeClient } from "./client.ts";

/** Each secret costs a request, and a user writes the list. */
const MAX_SECRETS = 20;

/** The secrets that exist among the first `MAX_SECRETS` names. */
export async function findSecrets(
  kube: Pick<KubeClient, "find">,
  namespace: string,
  names: string[],
): Promise<Secret[]> {
  const found = await Promise.all(names.slice(0, MAX_SECRETS).map((name) => kube.find(Secrets, { namespace, name })));
  return found.filter((secret) => secret !== undefined);
}
