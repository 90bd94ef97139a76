import { containersOf } from "#core/kinds/pod-spec";
import { sameJson } from "#core/support/json";
import type { ConfigSpec, ImageTrigger } from "../config/schema.ts";
import { imageOf, imageTriggersOf, isBlank } from "../config/spec.ts";

/** Why a trigger cannot follow its tag. */
export interface TriggerProblem {
  reason: "TagNotFound" | "TagDeleted" | "PullDenied";
  message: string;
}

/** What a trigger's tag resolves to. With a problem there may still be an image: the one that it had before. */
export interface TriggerResolution {
  image?: string;
  problem?: TriggerProblem;
}

/**
 * The spec with the images that its triggers resolved to, given in the triggers' order. Nothing changes while one of
 * them has no image, since the containers may depend on each other.
 */
export function withTriggeredImages(spec: ConfigSpec, resolutions: (TriggerResolution | undefined)[]): ConfigSpec {
  if (resolutions.some((resolution) => resolution && !resolution.image)) return spec;
  const updated = structuredClone(spec);
  for (const [index, trigger] of imageTriggersOf(updated).entries()) {
    const image = resolutions[index]?.image;
    if (!image) continue;
    trigger.lastTriggeredImage = image;
    for (const container of containersFedBy(trigger, updated)) container.image = image;
  }
  return updated;
}

/**
 * Puts back what triggers wrote and a client's manifest lacks, so that applying the manifest again changes nothing.
 * What a client says of `lastTriggeredImage` is never believed.
 */
export function keepTriggeredImages(sent: ConfigSpec, previous: ConfigSpec | undefined): ConfigSpec {
  const spec = structuredClone(sent);
  const before = previous ? imageTriggersOf(previous) : [];
  for (const trigger of imageTriggersOf(spec)) {
    const sameTag = before.filter(({ from }) => sameJson(from, trigger.from));
    const same = sameTag.find(({ containerNames }) => sameJson(containerNames, trigger.containerNames)) ?? sameTag[0];
    trigger.lastTriggeredImage = same?.lastTriggeredImage;
    for (const container of containersFedBy(trigger, spec)) {
      if (trigger.automatic && trigger.lastTriggeredImage) container.image = trigger.lastTriggeredImage;
      else if (previous && isBlank(container.image)) container.image = imageOf(previous.template, container.name);
    }
  }
  return spec;
}

function containersFedBy({ containerNames }: ImageTrigger, { template }: ConfigSpec) {
  return containersOf(template).filter(({ name }) => containerNames.includes(name));
}
