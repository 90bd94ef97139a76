import type { Pod } from "kubernetes-types/core/v1.js";
import { isCopyRepository } from "#core/images/copies";
import { formatReference, type ImageReference } from "#core/images/reference";
import type { KubeObject } from "#core/kinds/objects";
import { containerStatusOf } from "#core/kinds/pod-status";
import { StatusError } from "#core/kinds/status";
import { SECOND } from "#core/support/duration";
import type { Context } from "#runtime/controller/context";
import { type ImageSlot, imagesNotedIn, imagesOf, isImageId, newImagesOf } from "../pod-images.ts";
import { mayPull, type Puller } from "../pull-rights.ts";
import type { Admission } from "../webhook.ts";
import type { NameRequest, NameResolver } from "./resolver.ts";

/** A JSON object with the name that each container had before it was resolved. */
export const ORIGINAL_IMAGES = "berth.dev/original-images";
/** What `oc set image-lookup` puts on a pod template. */
const RESOLVE_NAMES = "alpha.image.policy.openshift.io/resolve-names";

/** How long resolving may take: well inside the webhook's time-out, so the user learns which registry was silent. */
export const RESOLVE_TIMEOUT_MS = 10 * SECOND;

export function wantsAnyStream({ metadata }: KubeObject): boolean {
  return metadata?.annotations?.[RESOLVE_NAMES] === "*";
}

/** Gives `pod`, in place, the full name of each image that is new in it. */
export async function resolvePodNames(
  context: Context,
  resolver: NameResolver,
  puller: Puller,
  { object: pod, oldObject: before, dryRun, warn }: Admission<Pod>,
): Promise<void> {
  const request: NameRequest = {
    project: puller.project,
    anyStream: wantsAnyStream(pod),
    binding: !dryRun,
    deadline: performance.now() + RESOLVE_TIMEOUT_MS,
    maySee: (repository) => mayPull(context, puller, context.names.internal, repository),
    secrets: puller.secrets,
  };
  const [originals, earlier] = [imagesNotedIn(pod, ORIGINAL_IMAGES), imagesNotedIn(before, ORIGINAL_IMAGES)];

  async function fullNameOf({ name, field, image }: ImageSlot, reference: ImageReference): Promise<string> {
    // The same manifest, applied again, must not restart the container. One that cannot pull has nothing to lose.
    const running = earlier[name] === image && imagesOf(before?.spec).find((slot) => slot.name === name);
    const failure = before && containerStatusOf(before, name)?.state?.waiting?.message;
    if (running && !failure?.includes(running.image)) return running.image;
    if (reference.registry) {
      const forNodes = resolver.forNodes(reference);
      return forNodes === reference ? image : formatReference(forNodes);
    }
    const resolution = await resolver.resolve(reference, request);
    const problem = resolution.problem && `${field}: "${image}": ${resolution.problem}`;
    if (!resolution.image) throw new StatusError("Forbidden", problem ?? "");
    if (problem) warn(problem);
    return resolution.image;
  }

  for (const slot of newImagesOf(pod.spec, before?.spec)) {
    const fullName = slot.reference && !isImageId(slot.image) ? await fullNameOf(slot, slot.reference) : slot.image;
    slot.setImage(fullName);
    const local = slot.reference && context.names.localize(slot.reference);
    // A kept copy stands for the same name as the image that it replaces.
    if (local && isCopyRepository(local)) continue;
    if (fullName !== slot.image) originals[slot.name] = slot.image;
    else if (originals[slot.name] === earlier[slot.name]) delete originals[slot.name];
  }
  const text = Object.keys(originals).length > 0 ? JSON.stringify(originals) : undefined;
  if (text === pod.metadata?.annotations?.[ORIGINAL_IMAGES]) return;
  const { [ORIGINAL_IMAGES]: _, ...others } = pod.metadata?.annotations ?? {};
  pod.metadata = { ...pod.metadata, annotations: text ? { ...others, [ORIGINAL_IMAGES]: text } : others };
}
