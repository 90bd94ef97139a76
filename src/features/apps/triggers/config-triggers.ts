import { streamKey } from "#core/images/streams";
import type { ObjectKey } from "#core/kinds/objects";
import { streamTagOf } from "#core/kinds/stream-names";
import { systemCall } from "#runtime/api/resource";
import type { StreamFollowers } from "#runtime/controller/stream-followers";
import type { DeploymentConfig } from "../config/schema.ts";
import { imageTriggersOf } from "../config/spec.ts";
import type { Apps } from "../services.ts";
import { type TriggerProblem, withTriggeredImages } from "./images.ts";
import { problemsOf, resolveTriggers } from "./resolve.ts";

/** Stores in a config the images that its automatic triggers resolve to. Any replica may. */
export async function fireTriggers(
  { context, configs }: Apps,
  key: ObjectKey,
  followers?: StreamFollowers,
): Promise<{ config: DeploymentConfig; problems: TriggerProblem[] }> {
  let problems: TriggerProblem[] = [];
  const config = await configs.modify(systemCall(key), async (current) => {
    const triggers = imageTriggersOf(current.spec).filter(({ automatic }) => automatic);
    const streams = triggers.map(({ from }) => streamKey(streamTagOf(from, key.namespace)));
    followers?.follow(key, streams);
    const resolutions = await resolveTriggers(context, current, ({ automatic }) => automatic);
    problems = problemsOf(resolutions);
    return { ...current, spec: withTriggeredImages(current.spec, resolutions) };
  });
  return { config, problems };
}
