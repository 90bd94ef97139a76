import type { FrontDoor } from "#features/users/front-door";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { accessTokenResources } from "./access-tokens.ts";

export function feature({ context, frontDoor }: FeatureDependencies & { frontDoor: FrontDoor | undefined }): Feature {
  return { resources: accessTokenResources(context, frontDoor?.prefix ?? "") };
}
