import type { ScalarTag } from "yaml";
import { parseYaml } from "#core/support/yaml-documents";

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

export function parseYamlBody(text: string): unknown {
  return parseYaml(text, { prettyErrors: true, logLevel: "error", customTags: (tags) => [INTEGER, ...tags] });
}
