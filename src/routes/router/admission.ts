import { formatKey, keyOf } from "../../kube/objects.ts";
import { compareText, groupBy } from "../../support/collections.ts";
import { messageOf } from "../../support/errors.ts";
import type { Route } from "../route.ts";
import { hostOf, readSite, type Site, type SiteDefaults } from "./site.ts";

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

/** The router sees no path in a connection that it passes through, so that takes all of a host's TLS. */
function collide(a: Site, b: Site): boolean {
  const terminations = [a.termination, b.termination];
  return a.path === b.path || (terminations.includes("passthrough") && !terminations.includes("none"));
}

function byAge({ route: { metadata: a } }: Verdict, { route: { metadata: b } }: Verdict): number {
  return compareText(`${a?.creationTimestamp} ${a?.uid}`, `${b?.creationTimestamp} ${b?.uid}`);
}
