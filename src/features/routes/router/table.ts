import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import { groupBy } from "#core/support/collections";
import type { ReloadingProxy } from "../haproxy/proxy.ts";
import type { Route } from "../route.ts";
import { admit, closedSites, examine, reject, type Verdict, withoutAllowlist } from "./admission.ts";
import { type Server, serversOf, serviceOf } from "./endpoints.ts";
import type { Site, SiteDefaults } from "./site.ts";

/** Turns Routes and EndpointSlices into what a proxy serves. It works again only on the objects that are new to it. */
export class RouteTable {
  readonly #proxy: ReloadingProxy;
  readonly #defaults: SiteDefaults;
  readonly #examined = new WeakMap<Route, Verdict>();
  readonly #servers = new WeakMap<Site, { from: EndpointSlice[]; servers: Server[] }>();

  constructor(proxy: ReloadingProxy, defaults: SiteDefaults) {
    this.#proxy = proxy;
    this.#defaults = defaults;
  }

  /** Gives each Route's verdict by its key, once the proxy serves those that are admitted. */
  async serve(routes: Route[], slices: EndpointSlice[], noAllowlists?: string): Promise<Map<string, Verdict>> {
    const verdicts = admit(routes.map((route) => withoutAllowlist(this.#examine(route), noAllowlists)));
    const byService = groupBy(slices, serviceOf);
    const sites = [...verdicts.flatMap(({ site }) => site ?? []), ...closedSites(verdicts)];
    const refused = await this.#proxy.serve(sites.map((site) => ({ site, servers: this.#serversOf(site, byService) })));
    if (refused.size === 0) return new Map(verdicts.map((verdict) => [verdict.key, verdict]));

    for (const verdict of verdicts) {
      const cause = verdict.site && refused.get(verdict.site);
      if (cause) this.#examined.set(verdict.route, reject(verdict, "ExtendedValidationFailed", cause));
    }
    return this.serve(routes, slices, noAllowlists);
  }

  #examine(route: Route): Verdict {
    const verdict = this.#examined.get(route) ?? examine(route, this.#defaults);
    this.#examined.set(route, verdict);
    return verdict;
  }

  #serversOf(site: Site, byService: Map<string, EndpointSlice[]>): Server[] {
    const from = site.services.flatMap(({ key }) => byService.get(key) ?? []);
    const known = this.#servers.get(site);
    if (known?.from.length === from.length && from.every((slice, at) => slice === known.from[at])) return known.servers;
    const servers = serversOf(site, byService);
    this.#servers.set(site, { from, servers });
    return servers;
  }
}
