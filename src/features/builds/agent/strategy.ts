import type { EnvVar } from "kubernetes-types/core/v1.js";
import { Failure } from "#core/support/errors";
import type { Buildah } from "./buildah.ts";
import type { Origin } from "./git.ts";
import type { InputFile } from "./inputs.ts";
import { resolvedVariable, type VariableList } from "./protocol.ts";
import type { SecretAccess } from "./secret-access.ts";
import type { Steps } from "./steps.ts";
import type { Workspace } from "./workspace.ts";

/** What a build strategy works with, once the source has been fetched. */
export interface StrategyInputs {
  workspace: Workspace;
  steps: Steps;
  buildah: Buildah;
  /** The real path of the context directory. */
  context: string;
  origin: Origin;
  files: InputFile[];
  secrets: SecretAccess;
  env: ResolvedVariables;
  buildArgs: ResolvedVariables;
}

/** A build's environment or build arguments, by whether their values may be kept in the image. */
export interface ResolvedVariables {
  plain: Record<string, string>;
  /** The variables that come from Secrets. */
  hidden: Record<string, string>;
}

/** Gives each variable its value: its own, or the one that the kubelet has put in `environment`. */
export function resolveVariables(
  list: VariableList,
  given: EnvVar[],
  environment: NodeJS.ProcessEnv,
): ResolvedVariables {
  const variables: ResolvedVariables = { plain: {}, hidden: {} };
  for (const [index, { name, value = "", valueFrom }] of given.entries()) {
    const resolved = valueFrom ? environment[resolvedVariable(list, index)] : value;
    const { secretKeyRef, configMapKeyRef } = valueFrom ?? {};
    const reference = secretKeyRef ?? configMapKeyRef;
    if (resolved !== undefined) variables[secretKeyRef ? "hidden" : "plain"][name] = resolved;
    else if (reference && !reference.optional) {
      const kind = secretKeyRef ? "Secret" : "ConfigMap";
      throw new Failure(
        `${name} needs the key "${reference.key}" of the ${kind} "${reference.name}", which is missing`,
      );
    }
  }
  return variables;
}
