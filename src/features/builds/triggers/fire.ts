import { hasReason, type StatusError } from "#core/kinds/status";
import { inheritedSpec, withChanges } from "../generate.ts";
import type { BuildConfig } from "../schema.ts";
import type { Services } from "../services.ts";
import { lastVersionOf, needsUpload } from "../spec.ts";
import { followedImages, isPaused, startBuild } from "../start.ts";
import { dueCause } from "./due.ts";
import { forTriggers } from "./imported.ts";

/** Starts a build if a trigger is due. A refusal is what keeps a trigger from working. */
export async function fireTriggers(
  services: Services,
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
