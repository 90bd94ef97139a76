import type { EnvVar, ObjectReference } from "kubernetes-types/core/v1.js";
import { z } from "zod";
import { isStreamTag } from "#core/images/reference";
import { containersOf } from "#core/kinds/pod-spec";
import { withDefaultTag } from "#core/kinds/stream-names";
import type { FieldProblem } from "#runtime/api/errors";
import { DNS_SUBDOMAIN, labels, stringMap } from "#runtime/api/schema";
import type { ConfigSpec, ConfigStatus, Hook, Strategy } from "./schema.ts";
import {
  allHooksOf,
  DEFAULT_DEADLINE_SECONDS,
  DEFAULT_TIMEOUT_SECONDS,
  imageTriggersOf,
  isBlank,
  isZero,
  meansWholeStream,
  paramsField,
  paramsOf,
} from "./spec.ts";

type Problems = Generator<FieldProblem>;

const C_IDENTIFIER = /^[A-Za-z_]\w*$/;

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

/** What is wrong with a spec that has its defaults. A fault that `previous` has too is let pass, so nothing is frozen. */
export function specProblems(spec: ConfigSpec, previous?: ConfigSpec): FieldProblem[] {
  const all = (one: ConfigSpec) =>
    [templateProblems, triggerProblems, strategyProblems, timeProblems].flatMap((problemsOf) => [...problemsOf(one)]);
  // An item of a list may have moved.
  const identityOf = ({ field, message }: FieldProblem) => `${field.replaceAll(/\[\d+\]/g, "")} ${message}`;
  const known = new Set(previous && all(previous).map(identityOf));
  return all(spec).filter((problem) => !known.has(identityOf(problem)));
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

function* triggerProblems({ triggers = [] }: ConfigSpec): Problems {
  for (const [index, { type, imageChangeParams: trigger }] of triggers.entries()) {
    if (type !== "ImageChange") continue;
    const field = `spec.triggers[${index}].imageChangeParams`;
    if (trigger) yield* tagProblems(trigger.from, `${field}.from`);
    else yield { field, message: "is required for an ImageChange trigger" };
  }
}

function* strategyProblems(spec: ConfigSpec): Problems {
  const { type, rollingParams, customParams, annotations = {} } = spec.strategy ?? {};
  if (type === "Custom" && isBlank(customParams?.image)) {
    const message = "is required: Berth has no deployer image to run a command in";
    yield { field: "spec.strategy.customParams.image", message };
  }
  if (type !== "Custom" && (customParams?.image || customParams?.command?.length)) {
    const message = `needs the Custom strategy: Berth runs ${type} rollouts itself, with no deployer pod`;
    yield { field: "spec.strategy.customParams", message };
  }
  yield* variableProblems(customParams?.environment, "spec.strategy.customParams.environment");
  if (type !== "Recreate" && rollingParams) {
    const { maxSurge, maxUnavailable } = rollingParams;
    const field = "spec.strategy.rollingParams.maxUnavailable";
    if (isZero(maxSurge) && isZero(maxUnavailable)) yield { field, message: "may not be 0 when maxSurge is 0" };
    if (typeof maxUnavailable === "string" && Number.parseInt(maxUnavailable, 10) > 100) {
      yield { field, message: "may not be more than 100%" };
    }
  }
  // But for its case, an annotation's key has the form of a label's.
  const keys = Object.fromEntries(Object.keys(annotations).map((key) => [key.toLowerCase(), ""]));
  for (const { message } of labels.safeParse(keys).error?.issues ?? []) {
    yield { field: "spec.strategy.annotations", message };
  }
  for (const { hook, field } of checkedHooksOf(spec.strategy)) yield* hookProblems(hook, spec, field);
}

/** OpenShift compares with the time-out of `rollingParams` if there are any, whichever strategy is in use. */
function* timeProblems({ strategy = {}, minReadySeconds = 0 }: ConfigSpec): Problems {
  const { rollingParams, recreateParams, activeDeadlineSeconds: deadline = DEFAULT_DEADLINE_SECONDS } = strategy;
  const timeout = (rollingParams ?? recreateParams)?.timeoutSeconds;
  if (timeout && deadline <= timeout) {
    const message = `${deadline} must be greater than timeoutSeconds (${timeout})`;
    yield { field: "spec.strategy.activeDeadlineSeconds", message };
  }
  const limit = Math.min(timeout ?? DEFAULT_TIMEOUT_SECONDS, paramsOf(strategy).timeoutSeconds ?? deadline, deadline);
  if (minReadySeconds >= limit) {
    const message = `${minReadySeconds} must be less than the time-out and the deadline (${limit} seconds)`;
    yield { field: "spec.minReadySeconds", message };
  }
}

/** Those of the strategy in use. A Custom strategy's program may read all. */
function checkedHooksOf(strategy: Strategy = {}) {
  const { type } = strategy;
  return allHooksOf(strategy).filter(({ field }) => type === "Custom" || field.startsWith(paramsField(type)));
}

function* hookProblems({ execNewPod, tagImages = [] }: Hook, { template }: ConfigSpec, field: string): Problems {
  if (Boolean(execNewPod) === tagImages.length > 0) yield { field, message: "needs one of execNewPod and tagImages" };
  if (execNewPod) {
    if (!execNewPod.containerName) yield { field: `${field}.execNewPod.containerName`, message: "is required" };
    if (execNewPod.volumes?.includes("")) yield { field: `${field}.execNewPod.volumes`, message: "has an empty name" };
    yield* variableProblems(execNewPod.env, `${field}.execNewPod.env`);
  }
  for (const [index, { containerName, to }] of tagImages.entries()) {
    if (!containersOf(template).some(({ name }) => name === containerName)) {
      const message = containerName ? `the template has no container "${containerName}"` : "is required";
      yield { field: `${field}.tagImages[${index}].containerName`, message };
    }
    yield* tagProblems(to, `${field}.tagImages[${index}].to`);
  }
}

function* variableProblems(variables: EnvVar[] = [], field: string): Problems {
  for (const [index, { name = "" }] of variables.entries()) {
    if (typeof name === "string" && C_IDENTIFIER.test(name)) continue;
    const message = `"${name}" must be letters, digits and '_', and not start with a digit`;
    yield { field: `${field}[${index}].name`, message };
  }
}

function* tagProblems({ kind, namespace, name }: ObjectReference, field: string): Problems {
  if (kind !== "ImageStreamTag") yield { field: `${field}.kind`, message: 'must be "ImageStreamTag"' };
  if (namespace && !DNS_SUBDOMAIN.test(namespace))
    yield { field: `${field}.namespace`, message: "is not a project name" };
  if (!isStreamTag(name)) yield { field: `${field}.name`, message: "must be STREAM:TAG" };
}

/** What OpenShift does not let a manifest leave out. A reference that is stored already may. */
export function* omissions({ triggers = [], strategy }: ConfigSpec, previous: ConfigSpec | undefined): Problems {
  const followed = (previous ? imageTriggersOf(previous) : []).map(({ from }) => from.name);
  for (const [index, { type, imageChangeParams }] of triggers.entries()) {
    const from = type === "ImageChange" ? imageChangeParams?.from : undefined;
    if (!from?.name || from.name.includes(":") || meansWholeStream(from)) continue;
    if (followed.includes(withDefaultTag(from.name))) continue;
    yield { field: `spec.triggers[${index}].imageChangeParams.from.name`, message: "must be STREAM:TAG" };
  }
  const tagged = allHooksOf(previous?.strategy).flatMap(({ hook }) => hook.tagImages?.map(({ to }) => to.name) ?? []);
  for (const { hook, field } of checkedHooksOf({ ...strategy, type: strategy?.type || "Rolling" })) {
    for (const [index, { to }] of (hook.tagImages ?? []).entries()) {
      if (to.kind || tagged.includes(withDefaultTag(to.name ?? ""))) continue;
      yield { field: `${field}.tagImages[${index}].to.kind`, message: 'must be "ImageStreamTag"' };
    }
  }
}

export function statusProblems(sent: ConfigStatus = {}, previous: ConfigStatus = {}): FieldProblem[] {
  return (["latestVersion", "observedGeneration"] as const)
    .filter((name) => (sent[name] ?? 0) < (previous[name] ?? 0))
    .map((name) => ({ field: `status.${name}`, message: "cannot be decremented" }));
}
