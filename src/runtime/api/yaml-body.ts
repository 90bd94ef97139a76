import type { ScalarTag } from "yaml";
import { StatusError } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import { stringifyJson } from "#core/support/json";
import { parseYaml } from "#core/support/yaml-documents";
import { badRequest } from "./errors.ts";
import { checkShape } from "./shape-limits.ts";
import { workerTask } from "./worker/task.ts";

/** YAML is read at about a megabyte a second. */
const LONG_TEXT = 8 * 1024;

/** Integers as Kubernetes reads them: 0644 is octal, and 64 bits are kept. */
const INTEGER: ScalarTag = {
  tag: "tag:yaml.org,2002:int",
  default: true,
  test: /^[-+]?(?:0[bB]_*[01][01_]*|0[oO]_*[0-7][0-7_]*|0[xX]_*[\da-fA-F][\da-fA-F_]*|\d[\d_]*)$/,
  resolve(text) {
    const digits = text.replace(/^[-+]|_/g, "").replace(/^0(?=[0-7]+$)/, "0o");
    const size = Number(digits);
    const exact = Number.isSafeInteger(size) || !Number.isFinite(size) ? size : BigInt(digits);
    return text.startsWith("-") ? -exact : exact;
  },
};

/** The same data as JSON text. Aliases can repeat a value, so the limits apply to the result. */
export function yamlToJson(text: string, limits: { values: number; bytes: number }): string {
  let document: unknown;
  try {
    document = parseYaml(text, { prettyErrors: true, logLevel: "error", customTags: (tags) => [INTEGER, ...tags] });
  } catch (error) {
    throw badRequest(`the request is not valid YAML: ${messageOf(error)}`);
  }
  checkShape(document, limits.values);
  const json = stringifyJson(document);
  if (json.length <= limits.bytes) return json;
  throw new StatusError("RequestEntityTooLarge", `as JSON the request is over ${limits.bytes} bytes`);
}

export const yamlTask = workerTask(import.meta.url, yamlToJson, (text) => text.length > LONG_TEXT);
