// API objects have 64-bit integers, which a JavaScript number would round. Beyond 2^53 they are bigints here. While a
// value passes through code that knows only plain JSON, each bigint is a string of MARK and its digits.

export type JsonObject = Record<string, unknown>;

/** Random, so that no text from outside has it. */
const MARK = `${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
/** 2^53 has 16 digits. Written out, they are searched for three times as fast as with a count. */
const MAY_HAVE_BIGINT = new RegExp(`${"\\d".repeat(16)}\\s*(?:[,\\]}]|$)`);
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `JSON.parse`, with a bigint for each integer that a number cannot hold. */
export function parseJson<T = unknown>(text: string): T {
  const rounded = JSON.parse(text);
  if (!MAY_HAVE_BIGINT.test(text)) return rounded;
  const marked = text.replace(STRING_OR_NUMBER, (token) => (isBigInteger(token) ? `"${MARK}${token}"` : token));
  return marked === text ? rounded : withBigints(JSON.parse(marked));
}

/** `JSON.stringify`, which also writes bigints. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    // Several times faster than with a replacer, and few values have a bigint.
    return JSON.stringify(value, undefined, indent);
  } catch {
    return JSON.stringify(value, markBigint, indent).replace(MARKED, "$1");
  }
}

/** Runs code that cannot handle bigints on copies of the values, and gives its result with the bigints back. */
export function viaPlainJson<Values extends unknown[], T>(values: [...Values], work: (...plain: Values) => T): T {
  return withBigints(work(...JSON.parse(JSON.stringify(values, markBigint))));
}

/** A copy as JSON would carry it, with no undefined fields. */
export function toJson<T>(value: T): T {
  return value === undefined ? value : parseJson(stringifyJson(value));
}

/** Equal as JSON, whatever the order of keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, at) => sameJson(item ?? null, b[at] ?? null));
  }
  if (!isJsonObject(a) || !isJsonObject(b) || typeof a.toJSON === "function" || typeof b.toJSON === "function") {
    return stringifyJson(a) === stringifyJson(b);
  }
  return (
    Object.keys(a).every((key) => sameJson(a[key], Object.hasOwn(b, key) ? b[key] : undefined)) &&
    Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
  );
}

/** An integer beyond a float's range is left to become Infinity, which the API refuses. */
function isBigInteger(token: string): boolean {
  return /^-?\d{16,309}$/.test(token) && !Number.isSafeInteger(Number(token)) && Number.isFinite(Number(token));
}

function markBigint(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? MARK + value : value;
}

/** Changes its argument. It does not recurse, since Kubernetes allows deeper nesting than the stack does. */
function withBigints<T>(value: T): T {
  const root = { value };
  const containers: JsonObject[] = [root];
  for (const container of containers) {
    for (const key of Array.isArray(container) ? container.keys() : Object.keys(container)) {
      const child = container[key];
      if (typeof child === "object" && child) containers.push(child as JsonObject);
      else if (typeof child === "string" && child.startsWith(MARK)) container[key] = BigInt(child.slice(MARK.length));
    }
  }
  return root.value;
}
