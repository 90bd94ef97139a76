import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { routeResource } from "./api/resource.ts";

/** The router is a process of its own. */
export function feature({ context, config }: FeatureDependencies): Feature {
  return { resources: [routeResource(context, config.router.domain)] };
}
