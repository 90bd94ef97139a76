import { toBase64 } from "#core/support/base64";
import { fingerprint } from "#core/support/cache";
import type { ParsedRoute } from "../router/parsed-route.ts";
import { allowlistAcl } from "./guards.ts";
import { restOfPath } from "./path-rules.ts";

/** All of a backend that HAProxy cannot change while it runs. Routes with equal profiles can use the same spares. */
export interface BackendProfile {
  /** Equal for equal profiles. */
  readonly id: string;
  readonly mode: "http" | "tcp";
  readonly lines: readonly string[];
  readonly hasCookie: boolean;
  readonly destination: ParsedRoute["destination"];
}

type Traits = Pick<ParsedRoute, "path" | "termination" | "plainHttp" | "options" | "destination">;

const profiles = new WeakMap<Traits, BackendProfile>();

export function profileOf(parsed: Traits): BackendProfile {
  const profile = profiles.get(parsed) ?? makeProfile(parsed);
  profiles.set(parsed, profile);
  return profile;
}

/** The profiles of Routes that `oc expose` and `oc create route` make by default. */
export const COMMON_PROFILES = (["none", "edge", "passthrough"] as const).map((termination) =>
  profileOf({ path: "", termination, plainHttp: termination === "none" ? "serve" : "refuse", options: {} }),
);

function makeProfile(parsed: Traits): BackendProfile {
  const { options, destination } = parsed;
  const mode = parsed.termination === "passthrough" ? "tcp" : "http";
  const balance = options.balance ?? (mode === "tcp" ? "source" : "roundrobin");
  const hasCookie = mode === "http" && !options.disableCookies;
  const lines = [
    `balance ${balance}`,
    // The default kind of hash takes no servers at run time.
    balance === "source" && "hash-type consistent",
    ...(options.allowedAddresses ? allowlistAcl("allowed", options.allowedAddresses) : []),
    ...(mode === "tcp" ? tcpLines(parsed) : httpLines(parsed)),
    hasCookie && cookieLine(parsed),
  ].filter((line) => typeof line === "string");
  return { id: fingerprint([mode, lines, destination]), mode, lines, hasCookie, destination };
}

function tcpLines({ options }: Traits): unknown[] {
  const timeoutMs = options.tunnelTimeoutMs ?? options.timeoutMs;
  return [
    timeoutMs && `timeout tunnel ${timeoutMs}`,
    options.allowedAddresses && "tcp-request content reject unless allowed",
  ];
}

function httpLines({ path, termination, options }: Traits): unknown[] {
  const { timeoutMs, tunnelTimeoutMs, allowedAddresses, rewriteTarget, hsts } = options;
  const rest = `%[var(txn.rest)${rewriteTarget?.endsWith("/") ? ",regsub(^/,)" : ""}]`;
  return [
    timeoutMs && `timeout server ${timeoutMs}`,
    tunnelTimeoutMs && `timeout tunnel ${tunnelTimeoutMs}`,
    allowedAddresses && "http-request deny unless allowed",
    ...(rewriteTarget ? restOfPath(path) : []),
    rewriteTarget && `http-request set-path ${asData(rewriteTarget)}${rest}`,
    hsts &&
      termination !== "none" &&
      `http-response set-header Strict-Transport-Security ${asData(hsts)} if { fe_name https }`,
  ];
}

/** Routes that share a host differ in their paths, and must not overwrite each other's cookies. */
function cookieLine({ path, plainHttp, options }: Traits): string {
  const name = options.cookieName ?? (path ? `berth-route-${fingerprint(path)}` : "berth-route");
  const secure = plainHttp !== "serve";
  // Browsers drop a cookie that has SameSite=None and is not secure.
  const sameSite = secure ? (options.sameSite ?? "None") : options.sameSite !== "None" && options.sameSite;
  const attributes = `${secure ? " secure" : ""}${sameSite ? ` attr SameSite=${sameSite}` : ""}`;
  return `cookie ${name} insert indirect nocache httponly dynamic${attributes}`;
}

/** An expression that gives this text, in a form where none of its characters can mean anything to HAProxy. */
function asData(text: string): string {
  return `%[str(${toBase64(text)}),b64dec]`;
}
