import type { ObjectReference } from "kubernetes-types/core/v1.js";
import { formatPulled, type RegistryNames } from "#core/images/registry-names";
import { formatStreamTag, streamTagOf } from "#core/kinds/stream-names";
import { groupBy, uniqueBy } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import { localize } from "../references.ts";
import type { BuildConfig, TriggerStatus } from "../schema.ts";
import { imageTriggersOf } from "../spec.ts";

/** Pull specs by `project/stream:tag`. */
export type TagImages = ReadonlyMap<string, string>;

export function tagNameIn({ metadata }: BuildConfig, from: ObjectReference): string {
  return formatStreamTag(streamTagOf(from, metadata?.namespace));
}

export function triggerStatusOf(config: BuildConfig, from: ObjectReference): TriggerStatus | undefined {
  const tag = tagNameIn(config, from);
  return config.status?.imageChangeTriggers?.find((one) => tagNameIn(config, one.from ?? {}) === tag);
}

/** The config with one status for each tag that it follows, which records the images that a build was just given. */
export function withTriggeredImages(config: BuildConfig, given?: { images: TagImages; now: number }): BuildConfig {
  const followed = uniqueBy(imageTriggersOf(config.spec), ({ from }) => tagNameIn(config, from));
  const known = groupBy(config.status?.imageChangeTriggers ?? [], ({ from = {} }) => tagNameIn(config, from));
  const statuses = followed.map(({ from }): TriggerStatus => {
    const tag = tagNameIn(config, from);
    const before = known.get(tag)?.[0] ?? { from: { namespace: from.namespace, name: from.name } };
    const image = given?.images.get(tag);
    if (!given || !image || image === before.lastTriggeredImageID) return before;
    return { ...before, lastTriggeredImageID: image, lastTriggerTime: timestamp(given.now) };
  });
  return { ...config, status: { ...config.status, imageChangeTriggers: statuses.length > 0 ? statuses : undefined } };
}

/** A digest is the same image under any registry and project, such as those that an export names. */
export function isSameImage(a: string, b = ""): boolean {
  const identity = (name: string) => name.slice(name.indexOf("@") + 1);
  return identity(a) === identity(b);
}

export function isOwnOutput(config: BuildConfig, from: ObjectReference, names: RegistryNames): boolean {
  const to = config.spec.output?.to;
  const output = to && localize(to, config.metadata?.namespace, names);
  return output !== undefined && formatPulled(output) === tagNameIn(config, from);
}
