import type { RegistryNames } from "#core/images/registry-names";
import type { BuildConfig, Cause } from "../schema.ts";
import { imageTriggersOf, lastVersionOf } from "../spec.ts";
import { isOwnOutput, isSameImage, type TagImages, tagNameIn, triggerStatusOf } from "./images.ts";

/** Why a config must build now, if it must. As in OpenShift, ConfigChange starts only a config's first build. */
export function dueCause(config: BuildConfig, images: TagImages, names: RegistryNames): Cause | undefined {
  const { spec } = config;
  if (lastVersionOf(config) === 0 && spec.triggers?.some(({ type }) => type === "ConfigChange")) {
    return { message: "Build configuration change" };
  }
  for (const { from, paused } of imageTriggersOf(spec)) {
    const imageID = images.get(tagNameIn(config, from));
    if (!imageID || paused || isOwnOutput(config, from, names)) continue;
    if (isSameImage(imageID, triggerStatusOf(config, from)?.lastTriggeredImageID)) continue;
    return { message: "Image change", imageChangeBuild: { imageID, fromRef: from } };
  }
  return undefined;
}
