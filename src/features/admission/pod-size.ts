import type { Pod } from "kubernetes-types/core/v1.js";
import { containerFieldsOf, MAX_CONTAINERS } from "#core/kinds/pod-spec";
import { StatusError } from "#core/kinds/status";

/** Refuses a pod with too many containers. An image volume counts as one, and a pod that has them already may stay. */
export function checkPodSize(pod: Pod, before: Pod | undefined): void {
  const size = sizeOf(pod);
  if (size <= MAX_CONTAINERS || size <= sizeOf(before)) return;
  const message = `a pod may have at most ${MAX_CONTAINERS} containers and image volumes, and this one has ${size}`;
  throw new StatusError("Forbidden", message);
}

function sizeOf({ spec = { containers: [] } }: Pod = {}): number {
  return containerFieldsOf(spec).length + (spec.volumes ?? []).filter((volume) => "image" in volume).length;
}
