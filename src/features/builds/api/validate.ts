import { posix } from "node:path";
import type { EnvVar, ObjectReference } from "kubernetes-types/core/v1.js";
import { isDigest } from "#core/images/digest";
import { isPathComponent, isStreamTag, parseReference } from "#core/images/reference";
import { parseQuantity } from "#core/kinds/quantity";
import { parseStreamImage } from "#core/kinds/stream-names";
import { messageOf } from "#core/support/errors";
import { isJsonObject } from "#core/support/json";
import type { FieldProblem } from "#runtime/api/errors";
import { DNS_LABEL, DNS_SUBDOMAIN } from "#runtime/api/schema";
import type { BuildConfigSpec, CommonSpec } from "../schema.ts";
import { followedBy, hasOwnSource, inputsOf, strategyOf, WEBHOOK_TYPES, type WebhookType } from "../spec.ts";
import { TRIGGER_TYPES } from "./defaults.ts";

/** The longest names. They leave room for a suffix: a number after a config's, and "-build" after a build's. */
export const MAX_CONFIG_NAME = 230;
export const MAX_BUILD_NAME = 247;
const MAX_DOCKERFILE_BYTES = 60_000;
const MAX_IMAGES = 50;
const VARIABLE_NAME = /^[-._a-zA-Z][-._a-zA-Z0-9]*$/;
const WEBHOOK_SECRET = /^[^/]+$/;
/** Git would take a leading dash for an option. */
const GIT_WORD = /^[^-\s][^\s]*$/;
const GIT_URI = /^((https?|ssh|git):\/\/[^-/]|([\w.-]+@)?\w[\w.-]*:(?!:|\/\/))\S*$/i;

type Problems = Generator<FieldProblem>;

function* unless(holds: unknown, field: string, message: string): Problems {
  if (!holds) yield { field, message };
}

/** What is wrong with a config's or a build's spec that has its defaults. */
export function specProblems(spec: BuildConfigSpec): FieldProblem[] {
  const refusals = [...strategyProblems(spec)];
  if (refusals.length > 0) return refusals;
  const checks = [sourceProblems, optionProblems, imageProblems, podProblems, triggerProblems];
  return checks.flatMap((check) => [...check(spec)]);
}

function* strategyProblems({ strategy }: CommonSpec): Problems {
  const { type, dockerStrategy, sourceStrategy, customStrategy, jenkinsPipelineStrategy } = strategy;
  const refusal = (name: string) => ({
    field: "spec.strategy",
    message: `the ${name} strategy is not supported; Berth builds with the Docker and Source strategies`,
  });
  if (customStrategy || type === "Custom") yield refusal("Custom");
  else if (jenkinsPipelineStrategy || type === "JenkinsPipeline") yield refusal("JenkinsPipeline");
  else if (!dockerStrategy === !sourceStrategy) {
    yield { field: "spec.strategy", message: "must have exactly one of dockerStrategy and sourceStrategy" };
  } else if (sourceStrategy && !sourceStrategy.from) {
    yield { field: "spec.strategy.sourceStrategy.from", message: "must name the builder image" };
  }
}

function* sourceProblems(spec: CommonSpec): Problems {
  const { git, binary, dockerfile, contextDir, images = [], secrets = [], configMaps = [] } = spec.source ?? {};
  const isDocker = Boolean(spec.strategy.dockerStrategy);
  const hasInput = !isDocker || binary || hasOwnSource(spec);
  yield* unless(hasInput, "spec.source", "must have at least one of git, binary, dockerfile and images");
  yield* unless(!(git && binary), "spec.source.binary", "cannot be set together with git");
  if (git) {
    const forms = "must be an http, https, ssh or git URL, or user@host:path";
    yield* unless(GIT_URI.test(git.uri), "spec.source.git.uri", forms);
    yield* unless(!git.ref || GIT_WORD.test(git.ref), "spec.source.git.ref", "must be a branch, tag or commit");
    const commit = spec.revision?.git?.commit;
    yield* unless(!commit || GIT_WORD.test(commit), "spec.revision.git.commit", "must be a branch, tag or commit");
  }
  const isFileName = !/[/\\\0]|^\.\.?$/.test(binary?.asFile ?? "");
  yield* unless(isFileName, "spec.source.binary.asFile", "must be the name of a file, with no folder");
  const fits = Buffer.byteLength(dockerfile ?? "") <= MAX_DOCKERFILE_BYTES;
  yield* unless(fits, "spec.source.dockerfile", `may have at most ${MAX_DOCKERFILE_BYTES} bytes`);
  // OpenShift reads "/app" as a folder of the source too.
  yield* pathProblems(contextDir?.replace(/^\/+/, ""), "spec.source.contextDir");

  yield* unless(images.length <= MAX_IMAGES, "spec.source.images", `may have at most ${MAX_IMAGES} entries`);
  for (const [at, { as = [], paths = [] }] of images.entries()) {
    const field = `spec.source.images[${at}]`;
    yield* unless(as.length + paths.length > 0, `${field}.paths`, "is required, unless `as` is set");
    for (const [index, { sourcePath, destinationDir }] of paths.entries()) {
      yield* unless(sourcePath.startsWith("/"), `${field}.paths[${index}].sourcePath`, "must be an absolute path");
      yield* pathProblems(destinationDir, `${field}.paths[${index}].destinationDir`);
    }
  }
  const lists = {
    secrets: secrets.map(({ secret, destinationDir }) => ({ ...secret, destinationDir })),
    configMaps: configMaps.map(({ configMap, destinationDir }) => ({ ...configMap, destinationDir })),
  };
  for (const [list, entries] of Object.entries(lists)) {
    for (const [at, { name = "", destinationDir }] of entries.entries()) {
      const field = `spec.source.${list}[${at}]`;
      yield* unless(DNS_SUBDOMAIN.test(name), field, `"${name}" is not a valid name`);
      if (isDocker) yield* pathProblems(destinationDir, `${field}.destinationDir`);
    }
  }
}

function* pathProblems(path: string | undefined, field: string): Problems {
  const isInside = !/^(\/|\.\.(\/|$))/.test(posix.normalize(path || "."));
  yield* unless(isInside, field, "must be a relative path that stays inside the source");
}

function* optionProblems(spec: CommonSpec): Problems {
  const { dockerStrategy } = spec.strategy;
  const field = `spec.strategy.${dockerStrategy ? "dockerStrategy" : "sourceStrategy"}`;
  const { env, volumes = [] } = strategyOf(spec);
  yield* variableProblems(env, `${field}.env`);
  yield* variableProblems(dockerStrategy?.buildArgs, `${field}.buildArgs`);
  yield* pathProblems(dockerStrategy?.dockerfilePath, `${field}.dockerfilePath`);
  const instead = "are not supported; use spec.source.secrets and spec.source.configMaps";
  yield* unless(volumes.length === 0, `${field}.volumes`, instead);
  const { command = [], script } = spec.postCommit ?? {};
  yield* unless(!(script && command.length > 0), "spec.postCommit", "cannot have both a command and a script");
}

function* variableProblems(variables: EnvVar[] | undefined, list: string): Problems {
  for (const [at, { name, value = "", valueFrom }] of (variables ?? []).entries()) {
    const field = `${list}[${at}]`;
    yield* unless(typeof name === "string" && VARIABLE_NAME.test(name), `${field}.name`, "is not a variable's name");
    yield* unless(typeof value === "string", `${field}.value`, "must be a string; put it in quotes");
    yield* unless(!(value && valueFrom), `${field}.valueFrom`, "cannot be set together with a value");
    yield* unless(!valueFrom?.resourceFieldRef, `${field}.valueFrom`, "resourceFieldRef cannot be used in a build");
  }
}

function* imageProblems(spec: CommonSpec): Problems {
  for (const { field, from } of inputsOf(spec)) {
    yield* referenceProblems(from, field, ["ImageStreamTag", "ImageStreamImage", "DockerImage"]);
  }
  const to = spec.output?.to;
  if (!to) return;
  yield* referenceProblems(to, "spec.output.to", ["ImageStreamTag", "DockerImage"]);
  yield* unless(!to.name?.includes("@"), "spec.output.to.name", "must have a tag, not a digest");
}

function* referenceProblems({ kind = "", namespace, name = "" }: ObjectReference, field: string, kinds: string[]) {
  yield* unless(!namespace || DNS_LABEL.test(namespace), `${field}.namespace`, "is not the name of a project");
  if (!kinds.includes(kind)) {
    yield { field: `${field}.kind`, message: `must be ${kinds.join(" or ")}` };
  } else if (kind === "ImageStreamTag") {
    yield* unless(isStreamTag(name), `${field}.name`, `"${name}" is not stream:tag`);
  } else if (kind === "ImageStreamImage") {
    const { stream, digest } = parseStreamImage(name);
    yield* unless(isPathComponent(stream) && isDigest(digest), `${field}.name`, `"${name}" is not stream@digest`);
  } else {
    yield* parseProblems(() => parseReference(name), `${field}.name`);
  }
}

function* podProblems({ serviceAccount, resources = {} }: CommonSpec): Problems {
  const isAccount = !serviceAccount || DNS_SUBDOMAIN.test(serviceAccount);
  yield* unless(isAccount, "spec.serviceAccount", "is not the name of a service account");
  for (const list of ["limits", "requests"] as const) {
    const amounts = resources[list] ?? {};
    yield* unless(isJsonObject(amounts), `spec.resources.${list}`, "must give an amount for each resource");
    for (const [name, amount] of isJsonObject(amounts) ? Object.entries(amounts) : []) {
      yield* parseProblems(() => parseQuantity(String(amount)), `spec.resources.${list}.${name}`);
    }
  }
}

function* parseProblems(parse: () => unknown, field: string): Problems {
  try {
    parse();
  } catch (error) {
    yield { field, message: messageOf(error) };
  }
}

function* triggerProblems(spec: BuildConfigSpec): Problems {
  for (const [at, trigger] of (spec.triggers ?? []).entries()) {
    const field = `spec.triggers[${at}]`;
    yield* unless(TRIGGER_TYPES.includes(trigger.type), `${field}.type`, `"${trigger.type}" is not a type of trigger`);
    const key = (Object.keys(WEBHOOK_TYPES) as WebhookType[]).find((one) => WEBHOOK_TYPES[one] === trigger.type);
    if (key) {
      const { secret = "", secretReference } = trigger[key] ?? {};
      const hasSecret = secret ? WEBHOOK_SECRET.test(secret) : secretReference?.name;
      yield* unless(hasSecret, `${field}.${key}`, "must have a secretReference, or a secret with no slash");
    }
    if (!trigger.imageChange) continue;
    const from = followedBy(trigger, spec);
    if (trigger.imageChange.from && from) {
      yield* referenceProblems(from, `${field}.imageChange.from`, ["ImageStreamTag"]);
    } else {
      const message = "is required, unless the strategy's image is an ImageStreamTag";
      yield* unless(from?.kind === "ImageStreamTag", `${field}.imageChange.from`, message);
    }
  }
}
