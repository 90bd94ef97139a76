import type { ObjectReference } from "kubernetes-types/core/v1.js";
import { withDefaultTag } from "#core/kinds/stream-names";
import type { ConfigSpec, Strategy } from "./schema.ts";
import {
  allHooksOf,
  DEFAULT_DEADLINE_SECONDS,
  DEFAULT_TIMEOUT_SECONDS,
  imageTriggersOf,
  isZero,
  meansWholeStream,
} from "./spec.ts";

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
    if (meansWholeStream(trigger.from)) trigger.from.kind = "ImageStreamTag";
    trigger.from = defaultTag(trigger.from, namespace);
  }

  const containers = spec.template.spec?.containers ?? [];
  const onlyContainer = containers.length === 1 ? containers[0]?.name : undefined;
  for (const { hook } of allHooksOf(spec.strategy)) {
    if (hook.execNewPod) hook.execNewPod.containerName ||= onlyContainer;
    for (const tagging of hook.tagImages ?? []) {
      tagging.containerName ||= onlyContainer;
      tagging.to = defaultTag(tagging.to, undefined);
    }
  }
  return spec;
}

/** The parameters of a strategy that is not in use get their defaults too. */
function defaultStrategy(sent: Strategy = {}): Strategy {
  const type = sent.type || "Rolling";
  const strategy = { activeDeadlineSeconds: DEFAULT_DEADLINE_SECONDS, resources: {}, ...sent, type };
  const timeoutSeconds = DEFAULT_TIMEOUT_SECONDS;
  if (type === "Recreate" || sent.recreateParams) strategy.recreateParams = { timeoutSeconds, ...sent.recreateParams };
  if (type === "Rolling" || sent.rollingParams) {
    const params = { timeoutSeconds, intervalSeconds: 1, updatePeriodSeconds: 1, ...sent.rollingParams };
    const otherwise = isZero(params.maxSurge) && isZero(params.maxUnavailable) ? QUARTER : 0;
    params.maxSurge ??= otherwise;
    params.maxUnavailable ??= otherwise;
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
