import type { Container, PodSpec } from "kubernetes-types/core/v1.js";

const CONTAINER_LISTS = ["initContainers", "containers", "ephemeralContainers"] as const;

/** Every container of a pod, each with the path of its field. */
export function containersOf(spec: Partial<PodSpec>): { container: Container; field: string }[] {
  return CONTAINER_LISTS.flatMap((list) =>
    (spec[list] ?? []).map((container, index) => ({ container, field: `spec.${list}[${index}]` })),
  );
}

export function accountNameOf(spec: Partial<PodSpec> | undefined): string {
  return spec?.serviceAccountName || spec?.serviceAccount || "default";
}
