import { isFromStream, triggersOf } from "#core/images/workload-triggers";
import { podSpecOf, type Workload } from "#core/kinds/workloads";
import { Failure } from "#core/support/errors";
import { imageOf, isBlank } from "../config/spec.ts";

/**
 * For admission: an update of a workload, with the images that its triggers gave it put back. Without this, applying a
 * manifest again starts a rollout of its placeholder, which the controller then undoes.
 */
export function keepWorkloadImages<T extends Workload>(sent: T, previous: Workload | undefined): T {
  const workload = structuredClone(sent);
  const before = { spec: { containers: [], ...podSpecOf(previous ?? {}) } };
  try {
    for (const { source, container, paused } of triggersOf(workload)) {
      const image = imageOf(before, container.name);
      const isPlaceholder = !paused && isFromStream(image, source) && !isFromStream(container.image, source);
      if (image && (isBlank(container.image) || isPlaceholder)) container.image = image;
    }
  } catch (error) {
    // The controller reports an annotation that cannot be read.
    if (!(error instanceof Failure)) throw error;
  }
  return workload;
}
