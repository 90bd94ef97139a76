import { EXACT, MAX_PATH_LENGTH, NORMALISE, PARENT_SEGMENT, type PathTransform } from "../router/paths.ts";

// HAProxy's rules for a request's path. They work on variables, so the pod gets the path as the client sent it.

/** A path, `*`, or a URL with a plain host. HAProxy and a back end could find different paths in any other target. */
const PLAIN_TARGET = /^(\/|\*$|https?:\/\/[\w.:[\]-]+(\/|$))/i;
/** Matches whatever some back end takes for a `..` segment. */
const ANY_PARENT = /(\/|\x5c|%(25)?(2f|5c))(\.|%(25)?2e){2}($|[/\x5c;%])/i;
/** Characters at which only some back ends split segments, so that they disagree on where a `..` leads. */
const AMBIGUOUS_SEPARATOR = /[%\x5c;]|\/\//;
/** A `%uXXXX` escape, which only IIS decodes. */
const WIDE_ESCAPE = /%u[\da-f]{4}/i;

/** Rules that set `txn.path` to the normalised path, `txn.key` to its key, and `txn.ambiguous` if it is unclear. */
export const PATH_RULES = [
  `http-request deny deny_status 400 if !${matches("url", PLAIN_TARGET)} || ${matches("path", /#/)}`,
  setVariable("path", "path"),
  `${setVariable("path", `path,${converters(NORMALISE)}`)} if ${matches("path", /\/[/.%]/)}`,
  `http-request deny deny_status 400 if { var(txn.path) -m sub ${PARENT_SEGMENT} }`,
  setVariable("key", keyOf("var(txn.path)", EXACT)),
  `${setVariable("ambiguous", "bool(true)")} if ${matches("path", ANY_PARENT)} ${matches("path", AMBIGUOUS_SEPARATOR)} || ${matches("path", WIDE_ESCAPE)}`,
];

/** Rules that set `txn.rest` to what follows a Route's path in a request. It cannot lead above that path. */
export function restOfPath(routePath: string): string[] {
  const prefix = new RegExp(`^(/[^/]+){${routePath.split("/").length - 1}}`);
  const rest = (source: string) => setVariable("rest", `${source},${converters([[prefix, ""]])}`);
  return [
    "http-request deny deny_status 400 if { var(txn.ambiguous) -m found }",
    rest("path"),
    `${rest("var(txn.path)")} if ${matches("path", /\/(\.|%2e){1,2}(\/|$)/i)} || !${matches("path", prefix)}`,
  ];
}

/** The expression that gives what `pathKey` gives, as far as any Route's path can reach. */
export function keyOf(source: string, steps: readonly PathTransform[]): string {
  return `${source},${converters(steps)},bytes(1,${MAX_PATH_LENGTH}),hex`;
}

export function setVariable(name: string, expression: string): string {
  return `http-request set-var(txn.${name}) '${expression}'`;
}

export function matches(source: string, { source: pattern, ignoreCase }: RegExp): string {
  return `{ ${source} ${ignoreCase ? "-i " : ""}-m reg '${pattern}' }`;
}

function converters(steps: readonly PathTransform[]): string {
  const named = { decode: "url_dec", lower: "lower", slash: "concat(/)" };
  const converter = (step: PathTransform) =>
    typeof step === "string" ? named[step] : `regsub("${step[0].source}","${step[1]}",${step[0].flags})`;
  return steps.map(converter).join(",");
}
