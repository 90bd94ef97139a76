import type { RegistryNames } from "#core/images/registry-names";
import { hasReason, type StatusError } from "#core/kinds/status";
import { inheritedSpec, withChanges } from "../generate.ts";
import type { BuildCause, BuildConfig } from "../schema.ts";
import type { BuildServices } from "../services.ts";
import { imageTriggersOf, lastVersionOf, needsUpload } from "../spec.ts";
import { followedImages, isPaused, startBuild } from "../start.ts";
import { isOwnOutput, isSameImage, type TagImages, tagNameIn, triggerStatusOf } from "./images.ts";
import { forTriggers } from "./imported.ts";

/** Starts a build if a trigger is due. A refusal is what keeps a trigger from working. */
export async function fireTriggers(
  services: BuildServices,
  config: BuildConfig,
): Promise<{ refusal?: StatusError; againInMs?: number }> {
  if (isPaused(config) || needsUpload(config.spec)) return {};
  const { images, refusals } = await followedImages(services, config);
  const { seen, againInMs } = await forTriggers(services, config, images);
  const cause = seen && dueCause(seen, images, services.context.names);
  try {
    const spec = cause && withChanges(inheritedSpec(config), { triggeredBy: [cause] });
    if (spec) await startBuild(services, { config, spec, lastVersion: lastVersionOf(config) });
    return { refusal: refusals[0], againInMs };
  } catch (error) {
    if (hasReason(error, "Forbidden", "BadRequest", "Invalid", "TooManyRequests")) return { refusal: error };
    throw error;
  }
}

/** Why a config must build now, if it must. As in OpenShift, ConfigChange starts only a config's first build. */
export function dueCause(config: BuildConfig, images: TagImages, names: RegistryNames): BuildCause | undefined {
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
