import { Failure } from "#core/support/errors";

export const MAX_PATH_LENGTH = 2048;

/** A path as a client sends it: what cannot stand in a URL, such as a space or a quotation mark, is percent-encoded. */
export function readPath(text: string): string {
  if (!text.startsWith("/")) throw new Failure("must begin with /");
  if (/[\p{Cc}\p{Cs}?#]/u.test(text)) throw new Failure("may not have a control character, '?' or '#'");
  const path = text.replace(/[^\w\-.~!$&'()*+,;=:@%/[\]|^]/gu, encodeURIComponent);
  if (path.length > MAX_PATH_LENGTH) throw new Failure(`may not be longer than ${MAX_PATH_LENGTH} characters`);
  return path;
}

// A Route's path and a request's are compared after the same steps. They are data, so that HAProxy can take them too.
// Each takes linear time and adds at most one character, since HAProxy cuts what outgrows its buffer.

/** A replacement, percent-decoding, lower-casing, or a slash added at the end. */
export type PathTransform = readonly [RegExp, string] | "decode" | "lower" | "slash";

/** How many `..` segments in a row are resolved. A path with more is refused. */
const MAX_PARENT_DEPTH = 8;

/** Merges slashes and resolves dot segments. The rest stays encoded as it was. */
export const NORMALISE: readonly PathTransform[] = [
  [/%2e/gi, "."],
  [/\/\.(?=\/|$)/g, "/"],
  [/\/\/+/g, "/"],
  [/\/\.\.$/, "/../"],
  ...Array.from({ length: MAX_PARENT_DEPTH }, (): PathTransform => [/\/(?!\.\.\/)[^/]+\/\.\.(?=\/)/g, ""]),
  [/^(\/\.\.)+\//, "/"],
];

/** What is left in a path that `NORMALISE` could not finish. */
export const PARENT_SEGMENT = "/../";

/** HAProxy cannot decode a lone percent sign, so that and its equivalents get a stand-in. */
const PERCENT_SIGNS: PathTransform = [/%(25|00|(?![\da-f]{2}))/gi, "<"];

/** Chooses the Route for a normalised path. An encoded slash separates no segments, so it gets a stand-in too. */
export const EXACT: readonly PathTransform[] = [PERCENT_SIGNS, [/%2f/gi, ">"], "decode", "slash"];

/** Drops every difference that some back end ignores. */
export const LENIENT: readonly PathTransform[] = [
  // Servlet containers drop a segment's parameters, before or after decoding.
  [/;[^/]*/g, ""],
  // Behind a second proxy, a path may be decoded twice.
  [/%25(?=[\da-f]{2})/gi, "%"],
  [/%00/g, "/"],
  PERCENT_SIGNS,
  "decode",
  [/;[^/]*/g, ""],
  [/[\x5c?#]/g, "/"],
  // Express and Windows ignore case, and Windows also dots and spaces at the end of a name.
  "lower",
  "slash",
  [/(?<![. \t])[. \t]+\//g, "/"],
  [/\/[/ \t]+/g, "/"],
];

export function normalise(path: string): string {
  const normal = applySteps(NORMALISE, path);
  if (normal.includes(PARENT_SEGMENT)) throw new Failure(`may not have more than ${MAX_PARENT_DEPTH} '..' in a row`);
  return normal;
}

/** The path after these steps, without its first slash, in hexadecimal: one word, whatever its bytes. */
export function pathKey(path: string, steps: readonly PathTransform[]): string {
  return Buffer.from(applySteps(steps, path).slice(1), "latin1").toString("hex").toUpperCase();
}

/** Transforms a path as HAProxy does, with each character as one byte. */
function applySteps(steps: readonly PathTransform[], path: string): string {
  return steps.reduce((text, step) => {
    if (step === "decode") return text.replace(/%(..)/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
    if (step === "lower") return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    return step === "slash" ? `${text}/` : text.replace(...step);
  }, path);
}
