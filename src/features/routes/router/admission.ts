import { formatKey, keyOf } from "#core/kinds/objects";
import { compareText, groupBy } from "#core/support/collections";
import { messageOf } from "#core/support/errors";
import type { Route } from "../route.ts";
import { hasAllowlist } from "./annotations.ts";
import { hostOf, readSite, readSitePath, type Site, type SiteDefaults } from "./site.ts";

export interface Rejection {
  readonly reason: "HostAlreadyClaimed" | "ExtendedValidationFailed" | "RouteNotAdmitted";
  readonly message: string;
}

interface Claim {
  readonly key: string;
  readonly route: Route;
  readonly host: string;
}

/** A Route, and either what is served for it or why nothing is. */
export type Verdict = Claim &
  (
    | { readonly site: Site; readonly rejection?: undefined }
    | { readonly site?: undefined; readonly rejection: Rejection }
  );

/** Judges a Route by itself. */
export function examine(route: Route, defaults: SiteDefaults): Verdict {
  const claim = { key: formatKey(keyOf(route)), route, host: hostOf(route, defaults.domain) };
  if (route.spec.wildcardPolicy === "Subdomain") {
    return reject(claim, "RouteNotAdmitted", "wildcard routes are not allowed");
  }
  try {
    return { ...claim, site: readSite(route, defaults) };
  } catch (error) {
    return reject(claim, "ExtendedValidationFailed", messageOf(error));
  }
}

/** Rejects a Route that has an allowlist, if there is a reason why none can be enforced. */
export function withoutAllowlist(verdict: Verdict, why: string | undefined): Verdict {
  return why && verdict.site?.options.allowedAddresses ? reject(verdict, "RouteNotAdmitted", why) : verdict;
}

export function reject({ key, route, host }: Claim, reason: Rejection["reason"], message: string): Verdict {
  return { key, route, host, rejection: { reason, message } };
}

/**
 * Settles the claims of examined Routes. A host belongs to the project of its oldest Route, even while that one is
 * rejected, so that a typing error does not hand its visitors to another project.
 */
export function admit(examined: Iterable<Verdict>): Verdict[] {
  return [...groupBy(examined, ({ host }) => host).values()].flatMap((rivals) =>
    rivals.length === 1 ? rivals : settle(rivals.toSorted(byAge)),
  );
}

function settle(oldestFirst: Verdict[]): Verdict[] {
  const owner = oldestFirst[0]?.route.metadata?.namespace;
  const served: Site[] = [];
  return oldestFirst.map((verdict) => {
    const { route, host, site } = verdict;
    if (!site) return verdict;
    if (keyOf(route).namespace !== owner) {
      return reject(verdict, "HostAlreadyClaimed", `an older Route in another project holds ${host}`);
    }
    const older = served.find((other) => collide(site, other));
    if (older) return reject(verdict, "HostAlreadyClaimed", `the older Route ${older.key} serves ${host}${older.path}`);
    served.push(site);
    return verdict;
  });
}

/**
 * Sites that refuse everyone, in the places of the rejected Routes that have an allowlist. Without them, a typing error
 * would hand such a path to the host's other Routes.
 */
export function closedSites(verdicts: Verdict[]): Site[] {
  const served = groupBy(
    verdicts.filter(({ site }) => site),
    ({ host }) => host,
  );
  return verdicts.flatMap(({ key, route, host, site }): Site[] => {
    const others = served.get(host) ?? [];
    const isOwner = others[0]?.route.metadata?.namespace === keyOf(route).namespace;
    if (site || !isOwner || !hasAllowlist(route.metadata?.annotations)) return [];
    try {
      const place = readSitePath(route.spec.path);
      if (others.some((other) => other.site?.pathKey === place.pathKey)) return [];
      const options = { allowedAddresses: [] };
      return [{ key, host, ...place, termination: "edge", plainHttp: "serve", services: [], options }];
    } catch {
      // No request has a path that cannot be read.
      return [];
    }
  });
}

/** The router sees no path in a connection that it passes through, so that takes all of a host's TLS. */
function collide(a: Site, b: Site): boolean {
  const terminations = [a.termination, b.termination];
  return a.pathKey === b.pathKey || (terminations.includes("passthrough") && !terminations.includes("none"));
}

function byAge({ route: { metadata: a } }: Verdict, { route: { metadata: b } }: Verdict): number {
  return compareText(`${a?.creationTimestamp} ${a?.uid}`, `${b?.creationTimestamp} ${b?.uid}`);
}
