import type { ObjectReference } from "kubernetes-types/core/v1.js";
import { z } from "zod";
import { isStreamTag } from "#core/images/reference";
import { containersOf } from "#core/kinds/pod-spec";
import type { FieldProblem } from "#runtime/api/errors";
import { DNS_LABEL, stringMap } from "#runtime/api/schema";
import type { ConfigSpec, Hook } from "./schema.ts";
import { hooksOf, isBlank, isZero, paramsOf } from "./spec.ts";

type Problems = Generator<FieldProblem>;

const named = z.array(z.object({ name: z.string().min(1), image: z.string().optional() }));
const readableTemplate = z.object({
  metadata: z.object({ labels: stringMap.optional() }).optional(),
  spec: z.object({ containers: named.min(1), initContainers: named.optional(), volumes: named.optional() }),
});

/** Checks the few parts of a template that Berth reads before the cluster has checked all of it. */
export function templateShapeProblems({ template }: ConfigSpec): FieldProblem[] {
  const issues = readableTemplate.safeParse(template).error?.issues ?? [];
  return issues.map(({ path, message }) => ({ field: z.core.toDotPath(["spec", "template", ...path]), message }));
}

/** What is wrong with a spec that has its defaults. */
export function specProblems(spec: ConfigSpec): FieldProblem[] {
  return [...templateProblems(spec), ...triggerProblems(spec), ...strategyProblems(spec)];
}

function* templateProblems({ selector = {}, template }: ConfigSpec): Problems {
  if (Object.keys(selector).length === 0) {
    yield { field: "spec.selector", message: "is required when the template has no labels" };
  }
  if (Object.entries(selector).some(([key, value]) => template.metadata?.labels?.[key] !== value)) {
    yield { field: "spec.template.metadata.labels", message: "must include those of spec.selector" };
  }
  if ((template.spec?.restartPolicy || "Always") !== "Always") {
    yield { field: "spec.template.spec.restartPolicy", message: 'must be "Always"' };
  }
  if (template.spec?.activeDeadlineSeconds !== undefined) {
    yield { field: "spec.template.spec.activeDeadlineSeconds", message: "may not be set for pods that keep running" };
  }
}

function* triggerProblems({ triggers = [], template }: ConfigSpec): Problems {
  const containers = containersOf(template).map(({ name }) => name);
  const automatic = new Set<string>();
  for (const [index, { type, imageChangeParams: trigger }] of triggers.entries()) {
    if (type !== "ImageChange") continue;
    const field = `spec.triggers[${index}].imageChangeParams`;
    if (!trigger) {
      yield { field, message: "is required for an ImageChange trigger" };
      continue;
    }
    yield* tagProblems(trigger.from, `${field}.from`);
    for (const name of new Set(trigger.containerNames)) {
      yield* unknownName(name, containers, "container", `${field}.containerNames`);
      if (!trigger.automatic) continue;
      if (automatic.has(name)) yield { field, message: `another automatic trigger sets the image of "${name}"` };
      automatic.add(name);
    }
  }
}

function* strategyProblems(spec: ConfigSpec): Problems {
  const { type, rollingParams, customParams } = spec.strategy ?? {};
  const params = `spec.strategy.${type?.toLowerCase()}Params`;
  if (type === "Custom" && isBlank(customParams?.image)) {
    yield { field: `${params}.image`, message: "is required: Berth has no deployer image to run a command in" };
  }
  if (type !== "Custom" && (customParams?.image || customParams?.command?.length)) {
    const message = `needs the Custom strategy: Berth runs ${type} rollouts itself, with no deployer pod`;
    yield { field: "spec.strategy.customParams", message };
  }
  if (type === "Rolling") {
    const { maxSurge, maxUnavailable } = rollingParams ?? {};
    const field = `${params}.maxUnavailable`;
    if (isZero(maxSurge) && isZero(maxUnavailable)) yield { field, message: "may not be 0 when maxSurge is 0" };
    if (typeof maxUnavailable === "string" && Number.parseInt(maxUnavailable, 10) > 100) {
      yield { field, message: "may not be more than 100%" };
    }
  }
  const { timeoutSeconds } = paramsOf(spec.strategy);
  if (timeoutSeconds && (spec.minReadySeconds ?? 0) >= timeoutSeconds) {
    yield { field: "spec.minReadySeconds", message: `must be less than the time-out (${timeoutSeconds} seconds)` };
  }
  for (const [name, hook] of hooksOf(spec.strategy)) yield* hookProblems(hook, spec, `${params}.${name}`);
}

function* hookProblems({ execNewPod, tagImages = [] }: Hook, { template }: ConfigSpec, field: string): Problems {
  const containers = template.spec?.containers.map(({ name }) => name) ?? [];
  const volumes = template.spec?.volumes?.map(({ name }) => name) ?? [];
  if (Boolean(execNewPod) === tagImages.length > 0) yield { field, message: "needs one of execNewPod and tagImages" };
  if (execNewPod) {
    yield* unknownName(execNewPod.containerName, containers, "container", `${field}.execNewPod.containerName`);
    for (const name of execNewPod.volumes ?? []) {
      yield* unknownName(name, volumes, "volume", `${field}.execNewPod.volumes`);
    }
    for (const [index, { name }] of (execNewPod.env ?? []).entries()) {
      if (!name) yield { field: `${field}.execNewPod.env[${index}].name`, message: "is required" };
    }
  }
  for (const [index, { containerName, to }] of tagImages.entries()) {
    yield* unknownName(containerName, containers, "container", `${field}.tagImages[${index}].containerName`);
    yield* tagProblems(to, `${field}.tagImages[${index}].to`);
  }
}

function* unknownName(name: string | undefined, known: string[], what: string, field: string): Problems {
  if (!name) yield { field, message: "is required" };
  else if (!known.includes(name)) yield { field, message: `the template has no ${what} "${name}"` };
}

function* tagProblems({ kind, namespace, name }: ObjectReference, field: string): Problems {
  if (kind !== "ImageStreamTag") yield { field: `${field}.kind`, message: 'must be "ImageStreamTag"' };
  if (namespace && !DNS_LABEL.test(namespace)) yield { field: `${field}.namespace`, message: "is not a project name" };
  if (!isStreamTag(name)) yield { field: `${field}.name`, message: "must be STREAM:TAG" };
}
