import type { ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import type { Route, RouteIngress, RouteTarget } from "./api/schema.ts";

// What the API and the router both know of a Route. The router stays small, so this file loads no schema.

export type { Route, RouteIngress, RouteTarget };

export const Routes = served.Routes as ResourceType<Route>;

export function targetsOf({ spec }: Route): RouteTarget[] {
  return [spec.to, ...(spec.alternateBackends ?? [])];
}

export function admittedCondition(ingress: RouteIngress | undefined) {
  return ingress?.conditions?.find(({ type }) => type === "Admitted");
}
