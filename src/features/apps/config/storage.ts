import type { PodTemplateSpec } from "kubernetes-types/core/v1.js";
import { keyOf } from "#core/kinds/objects";
import { containersOf } from "#core/kinds/pod-spec";
import type { KubeClient } from "#core/kube/client";
import { sameJson } from "#core/support/json";
import { refuseInvalid } from "#runtime/api/errors";
import type { Call } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import { holdStored, releaseStored } from "#services/holds/sources/stored-objects";
import { MANUAL_CHANGE, withNextVersion } from "../triggers/cause.ts";
import { keepTriggeredImages } from "../triggers/images.ts";
import { withDefaults } from "./defaults.ts";
import { type ConfigSpec, type ConfigStatus, type DeploymentConfig, DeploymentConfigs } from "./schema.ts";
import { imageOf, imageTriggersOf, isBlank, latestVersionOf } from "./spec.ts";
import { checkResources, checkTemplate } from "./template.ts";
import { omissions, specProblems, templateShapeProblems } from "./validate.ts";
import { specWarnings } from "./warnings.ts";

const FIRST_STATUS: ConfigStatus = {
  latestVersion: 0,
  observedGeneration: 0,
  replicas: 0,
  updatedReplicas: 0,
  availableReplicas: 0,
  unavailableReplicas: 0,
};

/** Warns of the images that a template starts to name and that do not exist, or refuses them. */
export type CheckImages = (template: PodTemplateSpec, before: PodTemplateSpec | undefined, call: Call) => Promise<void>;

export function configStorage(
  context: Context,
  kube: KubeClient,
  checkImages: CheckImages,
): StoredObjects<DeploymentConfig> {
  return new StoredObjects(DeploymentConfigs, context, {
    async prepare(sent, previous, call) {
      const spec = await prepareSpec(kube, sent, previous?.spec, call);
      await checkImages(withoutTriggeredImages(spec), previous?.spec.template, call);
      const config = { ...sent, spec, status: previous?.status ?? FIRST_STATUS };
      // This is the one change of status that an update may make. `oc rollout undo` starts its rollout with it.
      const asksForRollout = previous && latestVersionOf(sent) === latestVersionOf(previous) + 1;
      return asksForRollout ? withNextVersion(config, MANUAL_CHANGE) : config;
    },
    onWrite: (tx, stored) => holdStored(tx, DeploymentConfigs, stored, context.names),
    onRemove: (tx, last) => releaseStored(tx, DeploymentConfigs, last),
  });
}

async function prepareSpec(
  kube: KubeClient,
  sent: DeploymentConfig,
  previous: ConfigSpec | undefined,
  call: Call,
): Promise<ConfigSpec> {
  const { name } = keyOf(sent);
  refuseInvalid(DeploymentConfigs, name, templateShapeProblems(sent.spec));
  const asked = withDefaults(sent.spec, call.namespace);
  refuseInvalid(DeploymentConfigs, name, [
    ...omissions(sent.spec, previous),
    ...specProblems(asked, previous && withDefaults(previous, call.namespace)),
  ]);
  for (const warning of specWarnings(asked)) call.warn(warning);
  const { resources = {} } = asked.strategy ?? {};
  if (Object.keys(resources).length > 0 && !sameJson(resources, previous?.strategy?.resources)) {
    asked.strategy = { ...asked.strategy, resources: await checkResources(kube, name, asked, call) };
  }

  let spec = keepTriggeredImages(asked, previous);
  if (!sameJson(spec.template, previous?.template)) {
    // Checked with the images as they were sent: the default pull policy follows them, and must not change by itself.
    spec = keepTriggeredImages({ ...asked, template: await checkTemplate(kube, name, asked, call) }, previous);
  }
  for (const { name, image } of containersOf(asked.template)) {
    if (isBlank(image) || image === imageOf(spec.template, name)) continue;
    call.warn(`container "${name}" keeps the image of its automatic trigger; "oc set triggers --manual" ends that`);
  }
  return spec;
}

/** The template without the images that triggers set, since those are only placeholders. */
function withoutTriggeredImages(spec: ConfigSpec): PodTemplateSpec {
  const template = structuredClone(spec.template ?? {});
  const triggered = imageTriggersOf(spec).flatMap(({ containerNames }) => containerNames);
  for (const container of containersOf(template)) if (triggered.includes(container.name)) container.image = undefined;
  return template;
}
