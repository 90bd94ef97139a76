import { isIP } from "node:net";
import { parseDuration } from "#core/support/duration";
import { Failure, messageOf, unlessThrows } from "#core/support/errors";
import { readPath } from "./paths.ts";

const HAPROXY = "haproxy.router.openshift.io/";
const ROUTER = "router.openshift.io/";

/** The longest timeout that HAProxy takes: nearly 25 days. */
export const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const MAX_ALLOWED_ADDRESSES = 1000;

/** For each option, how to read it and the annotations that set it; the first that is present counts. */
const OPTIONS = {
  timeoutMs: [readTimeout, `${HAPROXY}timeout`],
  tunnelTimeoutMs: [readTimeout, `${HAPROXY}timeout-tunnel`],
  balance: [oneOf("roundrobin", "leastconn", "source", "random"), `${HAPROXY}balance`],
  rewriteTarget: [readPath, `${HAPROXY}rewrite-target`],
  allowedAddresses: [readAddresses, `${HAPROXY}ip_allowlist`, `${HAPROXY}ip_whitelist`],
  hsts: [readHsts, `${HAPROXY}hsts_header`],
  disableCookies: [(text: string) => oneOf("true", "false")(text) === "true", `${HAPROXY}disable_cookies`],
  cookieName: [readCookieName, `${ROUTER}cookie_name`],
  sameSite: [oneOf("Strict", "Lax", "None"), `${ROUTER}cookie-same-site`],
} as const;

export type RouteOptions = { readonly [Name in keyof typeof OPTIONS]?: ReturnType<(typeof OPTIONS)[Name][0]> };

type Annotations = Record<string, string> | undefined;

/** Throws a `Failure` that names the annotation, if one is bad. An empty one counts as absent. */
export function readOptions(annotations: Annotations = {}): RouteOptions {
  const entries = Object.entries(OPTIONS).flatMap(([name, [read, ...keys]]) => {
    const key = keys.find((each) => annotations[each]?.trim());
    try {
      return key ? [[name, read(annotations[key]?.trim() ?? "")]] : [];
    } catch (error) {
      throw new Failure(`the annotation ${key} ${messageOf(error)}`);
    }
  });
  return Object.fromEntries(entries);
}

/** Whether the annotations give an allowlist, valid or not. */
export function hasAllowlist(annotations: Annotations = {}): boolean {
  const [, ...keys] = OPTIONS.allowedAddresses;
  return keys.some((key) => annotations[key]?.trim());
}

/** The annotations that are meant for a router, and that this one does not know. */
export function ignoredAnnotations(annotations: Annotations = {}): string[] {
  const known: string[] = Object.values(OPTIONS).flatMap(([, ...keys]) => keys);
  return Object.keys(annotations).filter(
    (key) => (key.startsWith(HAPROXY) || key.startsWith(ROUTER)) && !known.includes(key),
  );
}

function oneOf<const Value extends string>(...values: Value[]): (text: string) => Value {
  return (text) => {
    const value = values.find((each) => each.toLowerCase() === text.toLowerCase());
    if (!value) throw new Failure(`must be one of ${values.join(", ")}`);
    return value;
  };
}

/** As in HAProxy, a bare number is of milliseconds. */
function readTimeout(text: string): number {
  const [, amount, micro] = text.match(/^(\d+)(us)?$/) ?? [];
  // The message of `parseDuration` would quote text of any length.
  const ms = amount ? Math.ceil(Number(amount) / (micro ? 1000 : 1)) : (unlessThrows(() => parseDuration(text)) ?? 0);
  if (ms > 0) return Math.min(ms, MAX_TIMEOUT_MS);
  throw new Failure("must be a time above zero, such as 500ms, 30s or 2m");
}

function readAddresses(text: string): string[] {
  const ranges = text.split(/[\s,]+/).filter(Boolean);
  if (ranges.length === 0 || ranges.length > MAX_ALLOWED_ADDRESSES) {
    throw new Failure(`must have from 1 to ${MAX_ALLOWED_ADDRESSES} addresses`);
  }
  return ranges.map((range) => {
    const [, address = "", prefix] = range.match(/^([\da-f.:]+)(?:\/(\d{1,3}))?$/i) ?? [];
    const bits = { 4: 32, 6: 128 }[isIP(address)];
    const length = Number(prefix ?? bits);
    if (bits && length <= bits) return `${address}/${length}`;
    throw new Failure(`has ${JSON.stringify(range.slice(0, 60))}, which is not an IP address or a CIDR range`);
  });
}

function readHsts(text: string): string {
  const directives = text.split(";").flatMap((directive) => directive.trim() || []);
  const isKnown = (directive: string) => /^(max-age=\d{1,10}|includeSubDomains|preload)$/i.test(directive);
  if (directives.length <= 3 && directives.every(isKnown) && /max-age/i.test(text)) return directives.join(";");
  throw new Failure("must be like max-age=31536000;includeSubDomains;preload");
}

function readCookieName(text: string): string {
  if (/^[\w.-]{1,128}$/.test(text)) return text;
  throw new Failure("must be at most 128 letters, digits, '-', '_' or '.'");
}
