import { streamKey, streamTable } from "#core/images/streams";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { streamTagOf } from "#core/kinds/stream-names";
import { MultiIndex } from "#core/kube/multi-index";
import { systemCall } from "#runtime/api/resource";
import { observe } from "#runtime/controller/change-feed";
import type { DeploymentConfig } from "../config/schema.ts";
import { imageTriggersOf } from "../config/spec.ts";
import type { Apps } from "../services.ts";
import { type TriggerProblem, withTriggeredImages } from "./images.ts";
import { problemsOf, resolveTriggers } from "./resolve.ts";

/** Calls `onChange` for each config, and again whenever it or a stream that it follows changes. */
export function watchTriggers({ context, configs }: Apps, onChange: (config: ObjectKey) => void): void {
  const byStream = new MultiIndex<ObjectKey>();
  void observe(context, configs.table, (config, gone) => {
    const key = keyOf(config);
    const triggers = gone ? [] : imageTriggersOf(config.spec).filter(({ automatic }) => automatic);
    const streams = triggers.map(({ from }) => streamKey(streamTagOf(from, key.namespace)));
    byStream.file(key, key, streams);
    onChange(key);
  });
  void observe(context, streamTable, (stream) => {
    for (const key of byStream.under(keyOf(stream))) onChange(key);
  });
}

/** Stores in a config the images that its automatic triggers resolve to. Any replica may. */
export async function fireTriggers(
  { context, configs }: Apps,
  key: ObjectKey,
): Promise<{ config: DeploymentConfig; problems: TriggerProblem[] }> {
  let problems: TriggerProblem[] = [];
  const config = await configs.modify(systemCall(key), async (current) => {
    const resolutions = await resolveTriggers(context, current, ({ automatic }) => automatic);
    problems = problemsOf(resolutions);
    return { ...current, spec: withTriggeredImages(current.spec, resolutions) };
  });
  return { config, problems };
}
