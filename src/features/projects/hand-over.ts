import { Namespaces } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";

/** The label of a project that had to give up its name, which is its value. */
export const FORMER_NAME = "berth.dev/former-name";

export function handOverAdvice(former: string, name: string): string {
  const tags = `$(oc get istag -n ${name} -o jsonpath='{.items[*].metadata.name}')`;
  return [
    `The project ${former} is now ${name}, where nobody has a role: the cluster's namespace ${former} is not that project.`,
    "To give it to its owner, with all that it has:",
    `  oc policy add-role-to-user admin USER -n ${name}`,
    `Or to copy its tagged images to the project ${former}:`,
    `  for tag in ${tags}; do oc tag ${name}/$tag ${former}/$tag; done`,
    "To end this notice:",
    `  oc label namespace ${name} ${FORMER_NAME}-`,
  ].join("\n");
}

/** What to do about each project that had to give up its name. */
export async function pendingHandOvers(kube: KubeClient): Promise<string[]> {
  const { items } = await kube.list(Namespaces, { labelSelector: FORMER_NAME });
  return items
    .filter(({ metadata }) => !metadata?.deletionTimestamp)
    .map((one) => handOverAdvice(one.metadata?.labels?.[FORMER_NAME] ?? "", keyOf(one).name));
}
