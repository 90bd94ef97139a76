import type { EnvVar } from "kubernetes-types/core/v1.js";
import { Failure } from "#core/support/errors";
import { resolvedVariable, type VariableList } from "./handover.ts";

export interface Variables {
  plain: Record<string, string>;
  /** Those that come from Secrets. */
  hidden: Record<string, string>;
}

/** Gives each variable its value: its own, or the one that the kubelet has put in `environment`. */
export function resolveVariables(list: VariableList, given: EnvVar[], environment: NodeJS.ProcessEnv): Variables {
  const variables: Variables = { plain: {}, hidden: {} };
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
