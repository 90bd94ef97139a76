import { triggersOf } from "#core/images/workload-triggers";
import type { ResourceType } from "#core/kinds/objects";
import { BuildConfigs, DeploymentConfigs } from "#core/kinds/served";
import { type StreamTag, streamTagOf } from "#core/kinds/stream-names";
import { TRIGGERABLE_KINDS, type Workload } from "#core/kinds/workloads";
import { unlessThrows } from "#core/support/errors";

/** A tag that an object's image trigger follows. */
export interface FollowedTag {
  source: StreamTag;
  /** The containers whose image it sets. None for a build's trigger, or one that is paused. */
  containers: string[];
}

interface Source {
  from?: { kind?: string; namespace?: string; name?: string };
}

/** What is read of a DeploymentConfig or a BuildConfig. */
interface TriggeredSpec {
  triggers?: { imageChangeParams?: Source & { containerNames?: string[] }; imageChange?: Source }[] | null;
  strategy?: Record<"sourceStrategy" | "dockerStrategy" | "customStrategy", Source | undefined>;
}

export function followedTagsOf({ kind }: ResourceType, object: Workload): FollowedTag[] {
  if (TRIGGERABLE_KINDS.includes(kind)) {
    const triggers = unlessThrows(() => triggersOf(object)) ?? [];
    return triggers.map(({ source, container, paused }) => ({ source, containers: paused ? [] : [container.name] }));
  }
  if (kind !== DeploymentConfigs.kind && kind !== BuildConfigs.kind) return [];
  const { triggers, strategy } = (object.spec ?? {}) as TriggeredSpec;
  const base = strategy?.sourceStrategy ?? strategy?.dockerStrategy ?? strategy?.customStrategy;
  return (triggers ?? []).flatMap(({ imageChangeParams, imageChange }) => {
    // A build's trigger that names no tag follows the strategy's.
    const from = imageChange ? (imageChange.from ?? base?.from) : imageChangeParams?.from;
    if (!from?.name || (from.kind ?? "ImageStreamTag") !== "ImageStreamTag") return [];
    return {
      source: streamTagOf(from, object.metadata?.namespace),
      containers: imageChangeParams?.containerNames ?? [],
    };
  });
}
