import { StatusError } from "#core/kinds/status";
import { Failure, unlessThrows } from "#core/support/errors";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "#core/support/json";
import { AUTHORIZATION_V1, bindingSchema, toRbacBinding } from "#features/users/openshift-rbac";
import { withoutNulls } from "#runtime/api/decode";
import { type FieldProblem, refuseInvalid } from "#runtime/api/errors";
import { checkShape } from "#runtime/api/shape-limits";
import { workerTask } from "#runtime/api/worker/task";
import { RBAC } from "#runtime/auth/roles";
import { generate } from "./generate.ts";
import { currentApiVersion } from "./legacy.ts";
import { type Parameter, type Template, Templates } from "./schema.ts";

/** How much text the parameters may add. A long value in many places would otherwise multiply. */
const MAX_FILLED_BYTES = 16 * 1024 * 1024;
const MAX_GENERATED = 1000;
const IN_TEXT = /\$\{(\w+)\}/g;
const WHOLE_VALUE = /^\$\{\{(\w+)\}\}$/;

/** The template with its values generated and filled in. */
export function processTemplate(template: Template): Template {
  const parameters = withValues(template);
  const substitution = new Substitution(parameters);
  const labels =
    template.labels && Object.fromEntries(Object.entries(template.labels).map((pair) => pair.map(substitution.asText)));
  const objects = template.objects.map((object) =>
    withKubernetesBinding(withVersionAndLabels(substitution.fill(withoutFixedNamespace(object)) as JsonObject, labels)),
  );
  const message = template.message && substitution.asText(template.message);
  return { ...template, parameters, labels, objects, message };
}

export function processToJson(template: Template): string {
  return stringifyJson(processTemplate(template));
}

/** Always in a thread, since a small template can generate and repeat much. */
export const processTask = workerTask(import.meta.url, processToJson);

function withValues({ metadata, parameters = [] }: Template): Parameter[] {
  const problems: FieldProblem[] = [];
  let generated = 0;
  const filled = parameters.map((parameter, index) => {
    const addProblem = (message: string) => problems.push({ field: `template.parameters[${index}]`, message });
    const { name, generate: generator, from = "", required } = parameter;
    let { value } = parameter;
    try {
      if (!value && generator) {
        if (generator !== "expression") throw new Failure('the only generator is "expression"');
        if (++generated > MAX_GENERATED) throw new Failure(`at most ${MAX_GENERATED} are generated`);
        value = generate(from);
      }
      if (!value && required) addProblem(`parameter ${name} is required and must be specified`);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      addProblem(`parameter ${name} cannot be generated: ${error.message}`);
    }
    return { ...parameter, value };
  });
  refuseInvalid(Templates, metadata?.name ?? "", problems);
  return filled;
}

/** Replaces references in one pass, so a value that looks like a reference stays text. Unknown names are left alone. */
class Substitution {
  readonly #values: Map<string, string>;
  #budget = MAX_FILLED_BYTES;

  constructor(parameters: Parameter[]) {
    this.#values = new Map(parameters.map(({ name, value = "" }) => [name, value]));
  }

  fill(node: unknown): unknown {
    if (Array.isArray(node)) return node.map((item) => this.fill(item));
    if (isJsonObject(node)) {
      return Object.fromEntries(Object.entries(node).map(([key, value]) => [this.asText(key), this.fill(value)]));
    }
    if (typeof node !== "string") return node;
    const whole = this.#valueOf(WHOLE_VALUE.exec(node)?.[1]);
    return whole === undefined ? this.asText(node) : asJsonIfPossible(whole);
  }

  readonly asText = (text: string): string =>
    this.#valueOf(WHOLE_VALUE.exec(text)?.[1]) ??
    text.replace(IN_TEXT, (reference, name) => this.#valueOf(name) ?? reference);

  #valueOf(name: string | undefined): string | undefined {
    const value = name === undefined ? undefined : this.#values.get(name);
    this.#budget -= value?.length ?? 0;
    if (this.#budget >= 0) return value;
    throw new StatusError("RequestEntityTooLarge", `the parameters would add over ${MAX_FILLED_BYTES} bytes`);
  }
}

function asJsonIfPossible(text: string): unknown {
  const value = unlessThrows(() => parseJson(text));
  if (value === undefined) return text;
  // Kubernetes does not take a number beyond a float's range for JSON, so a password such as 12e999 stays text.
  if (typeof value === "number" && !Number.isFinite(value)) return text;
  checkShape(value);
  return value;
}

/** An object goes where the template is instantiated, unless a parameter says otherwise. */
function withoutFixedNamespace(object: JsonObject): JsonObject {
  if (!isJsonObject(object.metadata) || String(object.metadata.namespace).search(IN_TEXT) >= 0) return object;
  const { namespace: _, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** The object with its current API version, and the template's labels. */
function withVersionAndLabels(object: JsonObject, labels: Record<string, string> | undefined): JsonObject {
  const apiVersion = currentApiVersion(object.apiVersion, object.kind) ?? object.apiVersion;
  if (!labels || Object.keys(labels).length === 0) return { ...object, apiVersion };
  const metadata = isJsonObject(object.metadata) ? object.metadata : {};
  const own = isJsonObject(metadata.labels) ? metadata.labels : {};
  return { ...object, apiVersion, metadata: { ...metadata, labels: { ...own, ...labels } } };
}

/**
 * Gives OpenShift's RoleBinding and ClusterRoleBinding in Kubernetes' spelling. Any other object is given back as it
 * is, and so is a binding that is wrong or earns a warning, for the API to say so when it is created.
 */
function withKubernetesBinding(object: JsonObject): JsonObject {
  const { apiVersion, kind, metadata } = object;
  if (apiVersion !== AUTHORIZATION_V1 || (kind !== "RoleBinding" && kind !== "ClusterRoleBinding")) return object;
  const { data } = bindingSchema.safeParse(withoutNulls(object));
  const warnings: string[] = [];
  const binding = data && toRbacBinding(data, (text) => warnings.push(text));
  return binding && warnings.length === 0 ? { apiVersion: `${RBAC}/v1`, kind, ...binding, metadata } : object;
}
