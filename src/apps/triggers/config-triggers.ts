import { observe } from "../../api/change-feed.ts";
import { systemCall } from "../../api/resource.ts";
import { streamKey, streamTable } from "../../images/streams.ts";
import { formatKey, keyOf, type ObjectKey } from "../../kube/objects.ts";
import type { DeploymentConfig } from "../config/schema.ts";
import { imageTriggersOf } from "../config/spec.ts";
import { MultiIndex } from "../multi-index.ts";
import type { Apps } from "../services.ts";
import { type TriggerProblem, withTriggeredImages } from "./images.ts";
import { problemsOf, resolveTriggers } from "./resolve.ts";
import { streamTagOf } from "./stream-tag.ts";

/** Keeps the images of configs at what their automatic triggers resolve to. */
export class ConfigTriggers {
  readonly #apps: Apps;
  readonly #byStream = new MultiIndex<ObjectKey>();
  /** Configs whose stream has changed since their triggers were last resolved. */
  readonly #due = new Set<string>();

  constructor(apps: Apps) {
    this.#apps = apps;
  }

  /** Calls `onChange` for each config, and again whenever it or a stream that it follows changes. */
  watch(onChange: (config: ObjectKey) => void): void {
    const { context, configs } = this.#apps;
    void observe(context, configs.table, (config, gone) => {
      const key = keyOf(config);
      const triggers = gone ? [] : imageTriggersOf(config.spec).filter(({ automatic }) => automatic);
      const streams = triggers.map(({ from }) => streamKey(streamTagOf(from, key.namespace)));
      this.#byStream.file(key, key, streams);
      onChange(key);
    });
    void observe(context, streamTable, (stream) => {
      for (const key of this.#byStream.under(keyOf(stream))) {
        this.#due.add(formatKey(key));
        onChange(key);
      }
    });
  }

  isDue(key: ObjectKey): boolean {
    return this.#due.has(formatKey(key));
  }

  /** Resolves a config's triggers and stores their images. */
  async fire(key: ObjectKey): Promise<{ config: DeploymentConfig; problems: TriggerProblem[] }> {
    const { context, configs } = this.#apps;
    let problems: TriggerProblem[] = [];
    try {
      const config = await configs.modify(systemCall(key), async (current) => {
        const resolutions = await resolveTriggers(context, current, ({ automatic }) => automatic);
        problems = problemsOf(resolutions);
        return { ...current, spec: withTriggeredImages(current.spec, resolutions) };
      });
      return { config, problems };
    } finally {
      this.#due.delete(formatKey(key));
    }
  }
}
