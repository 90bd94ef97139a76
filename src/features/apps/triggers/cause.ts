import { containersOf } from "#core/kinds/pod-spec";
import { sameJson } from "#core/support/json";
import type { ConfigSpec, DeploymentConfig, RolloutDetails } from "../config/schema.ts";
import { hasConfigTrigger, imageOf, imageTriggersOf, isBlank, latestVersionOf } from "../config/spec.ts";

export const MANUAL_CHANGE: RolloutDetails = { message: "manual change", causes: [{ type: "Manual" }] };
const CONFIG_CHANGE: RolloutDetails = { message: "config change", causes: [{ type: "ConfigChange" }] };

/** Which trigger asks for a new revision, if any does. `deployed` is the spec of the latest one. */
export function causeOfRollout(spec: ConfigSpec, deployed: ConfigSpec | undefined): RolloutDetails | undefined {
  const triggers = imageTriggersOf(spec);
  if (!deployed && triggers.some(({ lastTriggeredImage }) => !lastTriggeredImage)) return undefined;

  const isNew = (name: string) => !deployed || imageOf(spec.template, name) !== imageOf(deployed.template, name);
  const fired = triggers.filter(({ containerNames }) => containerNames.some(isNew));
  if (fired.length > 0) {
    const causes = fired.map(({ from }) => ({ type: "ImageChange", imageTrigger: { from } }));
    return { message: "image change", causes };
  }
  return hasConfigTrigger(spec) && !sameJson(spec.template, deployed?.template) ? CONFIG_CHANGE : undefined;
}

/** The first container that has no image yet. No rollout starts while there is one. */
export function containerWithoutImage({ template }: ConfigSpec): string | undefined {
  return containersOf(template).find(({ image }) => isBlank(image))?.name;
}

/** Raises the version, and the generation too, so that `oc rollout status` ignores the last rollout's result. */
export function withNextVersion(config: DeploymentConfig, details: RolloutDetails): DeploymentConfig {
  const metadata = { ...config.metadata, generation: (config.metadata?.generation ?? 0) + 1 };
  const latestVersion = latestVersionOf(config) + 1;
  return { ...config, metadata, status: { ...config.status, latestVersion, details } };
}
