import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import { groupBy } from "#core/support/collections";
import type { ReloadingProxy } from "../haproxy/proxy.ts";
import type { Route } from "../route.ts";
import { admit, denyAllRoutes, type RouteAdmission, reject, validateRoute, withoutAllowlist } from "./admission.ts";
import { type BackendServer, serversOf, serviceOf } from "./endpoints.ts";
import type { ParsedRoute, RouteDefaults } from "./parsed-route.ts";

type Admissions = Map<string, RouteAdmission>;

/** Turns Routes and EndpointSlices into what a proxy serves. Results are cached for unchanged objects. */
export function routeTable(proxy: ReloadingProxy, defaults: RouteDefaults) {
  const validated = new WeakMap<Route, RouteAdmission>();
  const knownServers = new WeakMap<ParsedRoute, { from: EndpointSlice[]; servers: BackendServer[] }>();

  /** Returns each Route's admission by its key, once the proxy serves the admitted ones. */
  async function serve(routes: Route[], slices: EndpointSlice[], noAllowlists?: string): Promise<Admissions> {
    const admissions = admit(routes.map((route) => withoutAllowlist(validateOnce(route), noAllowlists)));
    const byService = groupBy(slices, serviceOf);
    const parsedRoutes = [...admissions.flatMap(({ parsed }) => parsed ?? []), ...denyAllRoutes(admissions)];
    const served = parsedRoutes.map((parsed) => ({ parsed, servers: serversFor(parsed, byService) }));
    const refused = await proxy.serve(served);
    if (refused.size === 0) return new Map(admissions.map((admission) => [admission.key, admission]));

    for (const admission of admissions) {
      const cause = admission.parsed && refused.get(admission.parsed);
      if (cause) validated.set(admission.route, reject(admission, "ExtendedValidationFailed", cause));
    }
    return serve(routes, slices, noAllowlists);
  }

  function validateOnce(route: Route): RouteAdmission {
    const admission = validated.get(route) ?? validateRoute(route, defaults);
    validated.set(route, admission);
    return admission;
  }

  function serversFor(parsed: ParsedRoute, byService: Map<string, EndpointSlice[]>): BackendServer[] {
    const from = parsed.services.flatMap(({ key }) => byService.get(key) ?? []);
    const known = knownServers.get(parsed);
    if (known?.from.length === from.length && from.every((slice, at) => slice === known.from[at])) return known.servers;
    const servers = serversOf(parsed, byService);
    knownServers.set(parsed, { from, servers });
    return servers;
  }

  return { serve };
}
