import { Jobs } from "#core/kinds/kubernetes";
import { podSpecOf, podTemplateOf, TRIGGERS_ANNOTATION, type Workload } from "#core/kinds/workloads";
import { imagesNotedIn, imagesOf, newImagesOf } from "../pod-images.ts";
import type { Mutation } from "../webhook.ts";
import { ORIGINAL_IMAGES, wantsAnyStream } from "./pod-names.ts";
import type { NameResolver } from "./resolver.ts";

/**
 * Writes into a workload's template what an image stream gives for each short name that is new in it, as OpenShift
 * does. So all its pods run one image, and going back to a revision brings back that revision's image.
 */
export function resolveTemplateNames(resolver: NameResolver): Mutation<Workload> {
  return async (sent, { namespace: project = "", oldObject: before, dryRun }) => {
    if (isKeptByAnother(sent)) return sent;
    const workload = structuredClone(sent);
    const isJob = sent.kind === Jobs.kind;
    if (isJob && before) return keepJobImages(workload, before);
    const anyStream = wantsAnyStream(workload) || wantsAnyStream(podTemplateOf(workload) ?? {});
    const originals: Record<string, string> = {};
    for (const { name, image, reference, setImage } of newImagesOf(podSpecOf(workload), before && podSpecOf(before))) {
      const resolved =
        reference && (await resolver.resolveInStream(reference, { project, anyStream, binding: !dryRun }));
      if (!resolved) continue;
      setImage(resolved);
      originals[name] = image;
    }
    if (isJob && Object.keys(originals).length > 0) noteOriginals(workload, originals);
    return workload;
  };
}

/** A Job's template cannot change, so a manifest that is applied again must get the images that it got at first. */
function keepJobImages(job: Workload, before: Workload): Workload {
  const originals = imagesNotedIn({ metadata: before.metadata }, ORIGINAL_IMAGES);
  const stored = new Map(imagesOf(podSpecOf(before)).map(({ name, image }) => [name, image]));
  for (const { name, image, setImage } of imagesOf(podSpecOf(job))) {
    if (originals[name] !== image) continue;
    setImage(stored.get(name) ?? image);
    noteOriginals(job, originals);
  }
  return job;
}

function noteOriginals(job: Workload, originals: object): void {
  const annotations = { ...job.metadata?.annotations, [ORIGINAL_IMAGES]: JSON.stringify(originals) };
  job.metadata = { ...job.metadata, annotations };
}

/** An owner would undo the change: a Deployment by making ReplicaSets without end. Only a CronJob never looks back. */
function isKeptByAnother({ metadata }: Workload): boolean {
  const hasOwner = metadata?.ownerReferences?.some(({ kind }) => kind !== "CronJob");
  return Boolean(hasOwner || metadata?.annotations?.[TRIGGERS_ANNOTATION]);
}
