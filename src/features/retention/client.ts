import { apiVersionOf, type KubeObject, pathOf, type ResourceType } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { HOUR } from "#core/support/duration";

interface Review extends KubeObject {
  spec: object;
  status?: object;
}

/** Sends one of the kinds of berth.dev that are answered and not stored, and waits for the answer. */
export async function ask<T extends Review>(
  client: KubeClient,
  type: ResourceType<T>,
  spec: T["spec"],
  onPending?: (status: NonNullable<T["status"]>) => void,
): Promise<NonNullable<T["status"]>> {
  for (let resume: string | undefined; ; ) {
    const body = { apiVersion: apiVersionOf(type), kind: type.kind, spec: { ...spec, resume } };
    const { status } = await client.request<T>("POST", pathOf(type), { body, timeoutMs: HOUR });
    resume = status && "pending" in status ? String(status.pending) : undefined;
    if (!resume) return status as NonNullable<T["status"]>;
    onPending?.(status as NonNullable<T["status"]>);
  }
}
