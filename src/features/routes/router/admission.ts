import { formatKey, keyOf } from "#core/kinds/objects";
import { compareText, groupBy } from "#core/support/collections";
import { messageOf, unlessThrows } from "#core/support/errors";
import type { Route } from "../route.ts";
import { hasAllowlist } from "./annotations.ts";
import { hostOf, type ParsedRoute, parseRoute, parseRoutePath, type RouteDefaults } from "./parsed-route.ts";

/** Why a Route is not admitted, as its Admitted condition says it. */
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
export type RouteAdmission = Claim &
  (
    | { readonly parsed: ParsedRoute; readonly rejection?: undefined }
    | { readonly parsed?: undefined; readonly rejection: Rejection }
  );

/** Admits or rejects a Route by itself, with no regard to other Routes of its host. */
export function validateRoute(route: Route, defaults: RouteDefaults): RouteAdmission {
  const claim = { key: formatKey(keyOf(route)), route, host: hostOf(route, defaults.domain) };
  if (route.spec.wildcardPolicy === "Subdomain") {
    return reject(claim, "RouteNotAdmitted", "wildcard routes are not allowed");
  }
  try {
    return { ...claim, parsed: parseRoute(route, defaults) };
  } catch (error) {
    return reject(claim, "ExtendedValidationFailed", messageOf(error));
  }
}

/** Rejects a Route that has an allowlist, if there is a reason why none can be enforced. */
export function withoutAllowlist(admission: RouteAdmission, why: string | undefined): RouteAdmission {
  return why && admission.parsed?.options.allowedAddresses ? reject(admission, "RouteNotAdmitted", why) : admission;
}

export function reject({ key, route, host }: Claim, reason: Rejection["reason"], message: string): RouteAdmission {
  return { key, route, host, rejection: { reason, message } };
}

/**
 * Resolves conflicts between validated Routes. A host belongs to the project of its oldest Route, even while that one
 * is rejected, so that a typing error does not hand its visitors to another project.
 */
export function admit(validated: Iterable<RouteAdmission>): RouteAdmission[] {
  return [...groupBy(validated, ({ host }) => host).values()].flatMap((sameHost) =>
    sameHost.length === 1 ? sameHost : resolveConflicts(sameHost.toSorted(byAge)),
  );
}

function resolveConflicts(oldestFirst: RouteAdmission[]): RouteAdmission[] {
  const owner = oldestFirst[0]?.route.metadata?.namespace;
  const served: ParsedRoute[] = [];
  return oldestFirst.map((admission) => {
    const { route, host, parsed } = admission;
    if (!parsed) return admission;
    if (keyOf(route).namespace !== owner) {
      return reject(admission, "HostAlreadyClaimed", `an older Route in another project holds ${host}`);
    }
    const older = served.find((other) => collide(parsed, other));
    if (older)
      return reject(admission, "HostAlreadyClaimed", `the older Route ${older.key} serves ${host}${older.path}`);
    served.push(parsed);
    return admission;
  });
}

/**
 * Routes that refuse everyone, to stand in for the rejected Routes that have an allowlist. Without them, a typing error
 * would hand such a path to the host's other Routes.
 */
export function denyAllRoutes(admissions: RouteAdmission[]): ParsedRoute[] {
  const admitted = admissions.filter(({ parsed }) => parsed);
  const served = groupBy(admitted, ({ host }) => host);
  return admissions.flatMap(({ key, route, host, parsed }): ParsedRoute[] => {
    const others = served.get(host) ?? [];
    const isOwner = others[0]?.route.metadata?.namespace === keyOf(route).namespace;
    if (parsed || !isOwner || !hasAllowlist(route.metadata?.annotations)) return [];
    // No request has a path that cannot be read.
    const place = unlessThrows(() => parseRoutePath(route.spec.path));
    if (!place || others.some((other) => other.parsed?.pathKey === place.pathKey)) return [];
    const options = { allowedAddresses: [] };
    return [{ key, host, ...place, termination: "edge", plainHttp: "serve", services: [], options }];
  });
}

/** Whether two Routes of one host conflict. Passthrough hides the path, so it takes all of the host's TLS. */
function collide(a: ParsedRoute, b: ParsedRoute): boolean {
  const terminations = [a.termination, b.termination];
  return a.pathKey === b.pathKey || (terminations.includes("passthrough") && !terminations.includes("none"));
}

function byAge({ route: { metadata: a } }: RouteAdmission, { route: { metadata: b } }: RouteAdmission): number {
  return compareText(`${a?.creationTimestamp} ${a?.uid}`, `${b?.creationTimestamp} ${b?.uid}`);
}
