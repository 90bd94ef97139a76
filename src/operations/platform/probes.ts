import type { SecurityContext } from "kubernetes-types/core/v1.js";
import { pathOf, type ResourceType } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";

// What the objects that a verification makes have in common.

export const PROBE_LABEL = "berth.dev/probe";

/** With no UID of its own, such a container runs under restricted-v2, as an application would. */
export const UNPRIVILEGED: SecurityContext = {
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

/** By label, which also clears what an interrupted check left. It never throws, so it hides no check's own failure. */
export async function clearAway(
  kube: KubeClient,
  type: ResourceType,
  { namespace, ...query }: { namespace?: string; labelSelector: string; gracePeriodSeconds?: number },
): Promise<void> {
  await kube.request("DELETE", pathOf(type, { namespace }), { query }).catch(() => undefined);
}
