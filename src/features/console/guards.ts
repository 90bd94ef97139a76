import type { IncomingMessage } from "node:http";
import { StatusError } from "#core/kinds/status";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

/** On every reply under /console. */
export const GUARD_HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

/** SameSite is not enough: another port of this host, or an application under the same domain, is the same site. */
export function requireOwnOrigin({ method, headers }: IncomingMessage): void {
  const { "sec-fetch-site": site, origin, host } = headers;
  const isOwn = site ? site === "same-origin" : origin ? hostOf(origin) === host : method === "GET";
  if (!isOwn) throw new StatusError("Forbidden", "the console takes calls only from its own pages");
}

function hostOf(origin: string): string | null {
  return URL.canParse(origin) ? new URL(origin).host : null;
}
