import type { SecurityContext } from "kubernetes-types/core/v1.js";
import { pathOf, type ResourceType } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";

// What the objects that a verification makes have in common.

export const PROBE_LABEL = "berth.dev/probe";

/** The security context of test pods. It names no UID, so they run under restricted-v2, as an application would. */
export const UNPRIVILEGED: SecurityContext = {
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

/** Deletes by label, so also what an interrupted check left. It never throws, which would hide the check's failure. */
export async function deleteProbes(
  kube: KubeClient,
  type: ResourceType,
  { namespace, ...query }: { namespace?: string; labelSelector: string; gracePeriodSeconds?: number },
): Promise<void> {
  await kube.request("DELETE", pathOf(type, { namespace }), { query }).catch(() => undefined);
}
