import type { RegistryNames } from "#core/images/registry-names";
import type { BuildConfig } from "../schema.ts";
import { imageTriggersOf, needsUpload } from "../spec.ts";
import { isOwnOutput } from "../triggers/images.ts";

/** What a valid config asks for and will not get. */
export function configWarnings(config: BuildConfig, names: RegistryNames): string[] {
  const { spec } = config;
  const circular = imageTriggersOf(spec).filter(({ from }) => isOwnOutput(config, from, names));
  const startsByItself = spec.triggers?.some(({ type }) => type === "ConfigChange" || type === "ImageChange");
  return [
    ...(startsByItself && needsUpload(spec) ? ["its triggers start no builds, since each needs an upload"] : []),
    ...(spec.mountTrustedCA ? ["mountTrustedCA has no effect"] : []),
    ...circular.map(({ from }) => `the trigger on ${from.name} starts no builds, since each would start the next`),
  ];
}
