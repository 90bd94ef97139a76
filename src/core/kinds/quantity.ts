import { Failure } from "#core/support/errors";

const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/** The number that a Kubernetes quantity, such as `512Mi`, `100m` or `1e3`, stands for. */
export function parseQuantity(text: string): number {
  const [, number, suffix = ""] = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([a-zA-Z]*)$/.exec(text) ?? [];
  if (number && BINARY.includes(suffix)) return Number(number) * 1024 ** BINARY.indexOf(suffix);
  if (number && DECIMAL.includes(suffix))
    return Number(number) * 1000 ** (DECIMAL.indexOf(suffix) - DECIMAL.indexOf(""));
  throw new Failure(`"${text}" is not a quantity`);
}
