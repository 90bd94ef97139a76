import { Namespaces } from "#core/kinds/kubernetes";
import type { KubeClient } from "./client.ts";

/** A cluster's permanent identity: the UID of a namespace that cannot be deleted. */
export async function identityOf(kube: KubeClient): Promise<string> {
  return (await kube.get(Namespaces, { name: "kube-system" })).metadata?.uid ?? "";
}
