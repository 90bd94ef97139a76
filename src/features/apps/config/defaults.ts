import type { ObjectReference } from "kubernetes-types/core/v1.js";
import { withDefaultTag } from "#core/kinds/stream-names";
import type { ConfigSpec, Strategy } from "./schema.ts";
import { DEFAULT_DEADLINE_SECONDS, DEFAULT_TIMEOUT_SECONDS, hooksOf, imageTriggersOf, isZero } from "./spec.ts";

const DEFAULT_HISTORY = 10;
const QUARTER = "25%";

/** OpenShift's defaults, for all but the pod template: those are the cluster's to give. */
export function withDefaults(sent: ConfigSpec, namespace: string | undefined): ConfigSpec {
  const spec = structuredClone(sent);
  spec.replicas ??= 0;
  spec.test ??= false;
  spec.revisionHistoryLimit ??= DEFAULT_HISTORY;
  spec.triggers ??= [{ type: "ConfigChange" }];
  spec.strategy = defaultStrategy(spec.strategy);
  if (Object.keys(spec.selector ?? {}).length === 0) spec.selector = spec.template.metadata?.labels;
  // Go clients leave these out when they are zero, and reading and writing a config must not change it.
  spec.paused ||= undefined;
  spec.minReadySeconds ||= undefined;

  for (const trigger of imageTriggersOf(spec)) {
    trigger.automatic ||= undefined;
    trigger.from = defaultTag(trigger.from, namespace);
  }

  const containers = spec.template.spec?.containers ?? [];
  const onlyContainer = containers.length === 1 ? containers[0]?.name : undefined;
  for (const [, { execNewPod, tagImages = [] }] of hooksOf(spec.strategy)) {
    if (execNewPod) execNewPod.containerName ||= onlyContainer;
    for (const tagging of tagImages) {
      tagging.containerName ||= onlyContainer;
      tagging.to = defaultTag(tagging.to, undefined);
    }
  }
  return spec;
}

function defaultStrategy(sent: Strategy = {}): Strategy {
  const strategy = {
    type: "Rolling" as const,
    activeDeadlineSeconds: DEFAULT_DEADLINE_SECONDS,
    resources: {},
    ...sent,
  };
  const timeoutSeconds = DEFAULT_TIMEOUT_SECONDS;
  if (strategy.type === "Recreate") strategy.recreateParams = { timeoutSeconds, ...sent.recreateParams };
  if (strategy.type === "Rolling") {
    const params = { timeoutSeconds, intervalSeconds: 1, updatePeriodSeconds: 1, ...sent.rollingParams };
    if (isZero(params.maxSurge) && isZero(params.maxUnavailable)) {
      params.maxSurge ??= QUARTER;
      params.maxUnavailable ??= QUARTER;
    }
    strategy.rollingParams = params;
  }
  return strategy;
}

function defaultTag({ kind, namespace, name }: ObjectReference, defaultNamespace: string | undefined): ObjectReference {
  return {
    kind: kind || "ImageStreamTag",
    namespace: namespace || defaultNamespace,
    name: name && withDefaultTag(name),
  };
}
