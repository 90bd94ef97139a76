import { resourceType } from "../kube/objects.ts";
import type { Route, RouteIngress, RouteTarget } from "./api/schema.ts";

// What the API and the router both know of a Route. The router stays small, so this file loads no schema.

export type { Route, RouteIngress, RouteTarget };

export const Routes = resourceType<Route>("route.openshift.io/v1", "Route", "routes", "namespaced");

export const DEFAULT_DOMAIN = "apps.localhost";
export const DEFAULT_ROUTER_PORTS = { http: 9080, https: 9443 };
export const DEFAULT_WEIGHT = 100;
export const MAX_WEIGHT = 256;

export const HOST_RULE =
  "must be a DNS name of at most 253 characters, in parts of at most 63 lower-case letters, digits or '-'";

export function isHost(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(part));
}

export function targetsOf({ spec }: Route): RouteTarget[] {
  return [spec.to, ...(spec.alternateBackends ?? [])];
}

export function admittedCondition(ingress: RouteIngress | undefined) {
  return ingress?.conditions?.find(({ type }) => type === "Admitted");
}
