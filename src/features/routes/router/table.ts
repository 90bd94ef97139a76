import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import { groupBy } from "#core/support/collections";
import type { ReloadingProxy } from "../haproxy/proxy.ts";
import type { Route } from "../route.ts";
import { admit, denyAllRoutes, type RouteAdmission, reject, validateRoute, withoutAllowlist } from "./admission.ts";
import { type BackendServer, serversOf, serviceOf } from "./endpoints.ts";
import type { ParsedRoute, RouteDefaults } from "./parsed-route.ts";

/** Turns Routes and EndpointSlices into what a proxy serves. Results are cached for unchanged objects. */
export class RouteTable {
  readonly #proxy: ReloadingProxy;
  readonly #defaults: RouteDefaults;
  readonly #validated = new WeakMap<Route, RouteAdmission>();
  readonly #servers = new WeakMap<ParsedRoute, { from: EndpointSlice[]; servers: BackendServer[] }>();

  constructor(proxy: ReloadingProxy, defaults: RouteDefaults) {
    this.#proxy = proxy;
    this.#defaults = defaults;
  }

  /** Returns each Route's admission by its key, once the proxy serves the admitted ones. */
  async serve(routes: Route[], slices: EndpointSlice[], noAllowlists?: string): Promise<Map<string, RouteAdmission>> {
    const admissions = admit(routes.map((route) => withoutAllowlist(this.#validateRoute(route), noAllowlists)));
    const byService = groupBy(slices, serviceOf);
    const parsedRoutes = [...admissions.flatMap(({ parsed }) => parsed ?? []), ...denyAllRoutes(admissions)];
    const refused = await this.#proxy.serve(
      parsedRoutes.map((parsed) => ({ parsed, servers: this.#serversOf(parsed, byService) })),
    );
    if (refused.size === 0) return new Map(admissions.map((admission) => [admission.key, admission]));

    for (const admission of admissions) {
      const cause = admission.parsed && refused.get(admission.parsed);
      if (cause) this.#validated.set(admission.route, reject(admission, "ExtendedValidationFailed", cause));
    }
    return this.serve(routes, slices, noAllowlists);
  }

  #validateRoute(route: Route): RouteAdmission {
    const admission = this.#validated.get(route) ?? validateRoute(route, this.#defaults);
    this.#validated.set(route, admission);
    return admission;
  }

  #serversOf(parsed: ParsedRoute, byService: Map<string, EndpointSlice[]>): BackendServer[] {
    const from = parsed.services.flatMap(({ key }) => byService.get(key) ?? []);
    const known = this.#servers.get(parsed);
    if (known?.from.length === from.length && from.every((slice, at) => slice === known.from[at])) return known.servers;
    const servers = serversOf(parsed, byService);
    this.#servers.set(parsed, { from, servers });
    return servers;
  }
}
