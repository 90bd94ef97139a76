import { holderOf } from "../api/holder-of.ts";
import { replaceHolds, type WantedHold } from "../images/holds.ts";
import type { RegistryNames } from "../images/registry-names.ts";
import type { KubeObject, ResourceType } from "../kube/objects.ts";
import { plainHolds } from "../services/holds/object-holds.ts";
import { holdStored } from "../services/holds/sources/stored-objects.ts";
import type { Tx } from "../store/store.ts";
import { type Build, type BuildConfig, BuildConfigs, Builds } from "./schema.ts";

export function configHolds(config: BuildConfig, names: RegistryNames): WantedHold[] {
  return plainHolds(BuildConfigs, config, names);
}

export function holdForConfig(tx: Tx, config: BuildConfig, names: RegistryNames): Promise<void> {
  return holdStored(tx, BuildConfigs, config, names);
}

export function holdForBuild(tx: Tx, build: Build, names: RegistryNames): Promise<void> {
  return holdStored(tx, Builds, build, names);
}

export function release(tx: Tx, type: ResourceType, object: KubeObject): Promise<void> {
  return replaceHolds(tx, holderOf(type, object), []);
}
