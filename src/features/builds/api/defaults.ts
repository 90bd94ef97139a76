import type { ObjectReference } from "kubernetes-types/core/v1.js";
import { withDefaultTag } from "#core/kinds/stream-names";
import type { BuildConfigSpec, CommonSpec, Trigger } from "../schema.ts";
import { imageTriggersOf, inputsOf, WEBHOOK_TYPES } from "../spec.ts";

const HISTORY_LIMIT = 5;
export const TRIGGER_TYPES: string[] = [...Object.values(WEBHOOK_TYPES), "ImageChange", "ConfigChange"];

export function withCommonDefaults<T extends CommonSpec>(sent: T): T {
  const spec = structuredClone(sent);
  const { strategy } = spec;
  // `oc` reads these with no check that they are there.
  if (strategy.type === "Docker" && !strategy.sourceStrategy) strategy.dockerStrategy ??= {};
  if (spec.source?.type === "Binary" && !spec.source.git) spec.source.binary ??= {};

  if (strategy.dockerStrategy) strategy.type ||= "Docker";
  if (strategy.sourceStrategy) strategy.type ||= "Source";
  for (const { from } of inputsOf(spec)) completeReference(from);
  if (spec.output?.to) completeReference(spec.output.to);
  return { ...spec, source: { ...spec.source, type: sourceTypeOf(spec) }, output: spec.output ?? {} };
}

export function withConfigDefaults(sent: BuildConfigSpec): BuildConfigSpec {
  const spec = withCommonDefaults(sent);
  spec.triggers = spec.triggers?.map(withTriggerDefaults);
  for (const { from } of imageTriggersOf(spec)) completeReference(from);
  return {
    ...spec,
    runPolicy: spec.runPolicy ?? "Serial",
    successfulBuildsHistoryLimit: spec.successfulBuildsHistoryLimit ?? HISTORY_LIMIT,
    failedBuildsHistoryLimit: spec.failedBuildsHistoryLimit ?? HISTORY_LIMIT,
  };
}

/** OpenShift 3 spelled the types `github`, `generic` and `imageChange`. */
function withTriggerDefaults(trigger: Trigger): Trigger {
  const type = TRIGGER_TYPES.find((known) => known.toLowerCase() === trigger.type.toLowerCase()) ?? trigger.type;
  return { ...trigger, type, imageChange: type === "ImageChange" ? (trigger.imageChange ?? {}) : undefined };
}

function completeReference(reference: ObjectReference): void {
  reference.kind ||= "ImageStreamTag";
  if (reference.kind === "ImageStreamTag" && typeof reference.name === "string")
    reference.name = withDefaultTag(reference.name);
}

function sourceTypeOf({ source = {} }: CommonSpec): NonNullable<CommonSpec["source"]>["type"] {
  if (source.git) return "Git";
  if (source.binary) return "Binary";
  if (source.dockerfile !== undefined) return "Dockerfile";
  return source.images?.length ? "Image" : "None";
}
