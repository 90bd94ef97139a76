import { podSpecOf, podTemplateOf, TRIGGERS_ANNOTATION, type Workload } from "#core/kinds/workloads";
import { newImagesOf } from "../pod-images.ts";
import type { Mutation } from "../webhook.ts";
import { wantsAnyStream } from "./pod-names.ts";
import type { NameResolver } from "./resolver.ts";

/**
 * Writes into a workload's template what an image stream gives for each short name that is new in it, as OpenShift
 * does. So all its pods run one image, and going back to a revision brings back that revision's image.
 */
export function resolveTemplateNames(resolver: NameResolver): Mutation<Workload> {
  return async (sent, { namespace: project = "", oldObject: before, dryRun }) => {
    if (isKeptByAnother(sent)) return sent;
    const workload = structuredClone(sent);
    const anyStream = wantsAnyStream(workload) || wantsAnyStream(podTemplateOf(workload) ?? {});
    for (const { reference, setImage } of newImagesOf(podSpecOf(workload), before && podSpecOf(before))) {
      const image = reference && (await resolver.resolveInStream(reference, { project, anyStream, binding: !dryRun }));
      if (image) setImage(image);
    }
    return workload;
  };
}

/** An owner would undo the change: a Deployment by making ReplicaSets without end. Only a CronJob never looks back. */
function isKeptByAnother({ metadata }: Workload): boolean {
  const hasOwner = metadata?.ownerReferences?.some(({ kind }) => kind !== "CronJob");
  return Boolean(hasOwner || metadata?.annotations?.[TRIGGERS_ANNOTATION]);
}
