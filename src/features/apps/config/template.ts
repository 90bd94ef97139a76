import type { PodTemplateSpec, ResourceRequirements } from "kubernetes-types/core/v1.js";
import { PodTemplates } from "#core/kinds/kubernetes";
import { containersOf } from "#core/kinds/pod-spec";
import { hasReason } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { viaPlainJson } from "#core/support/json";
import { droppedFields, reportUnknownFields } from "#runtime/api/decode";
import { invalid } from "#runtime/api/errors";
import type { Call } from "#runtime/api/resource";
import { type ConfigSpec, DeploymentConfigs } from "./schema.ts";
import { imageOf, imageTriggersOf, isBlank } from "./spec.ts";

/** Stands in for the digest that a trigger will give, so that the pull policy gets a digest's default. */
const PLACEHOLDER_IMAGE = `placeholder.invalid/image@sha256:${"0".repeat(64)}`;

/** Has the cluster validate and default a pod template, by creating a PodTemplate in a dry run. */
export async function checkTemplate(
  kube: KubeClient,
  name: string,
  spec: ConfigSpec,
  call: Call,
): Promise<PodTemplateSpec> {
  const template = structuredClone(spec.template);
  const triggered = imageTriggersOf(spec).flatMap(({ containerNames }) => containerNames);
  for (const container of containersOf(template)) {
    if (isBlank(container.image) && triggered.includes(container.name)) container.image = PLACEHOLDER_IMAGE;
  }

  const checked = await dryRun(kube, name, template, call, (field = "template") => `spec.${field}`);
  reportUnknownFields(call, droppedFields(withoutZeroValues(template), checked, ["spec", "template"]));
  // Some versions of Kubernetes give a null here.
  checked.metadata = { ...checked.metadata, creationTimestamp: undefined };
  for (const container of containersOf(checked)) container.image = imageOf(spec.template, container.name);
  return checked;
}

/** Has the cluster validate the resources of a strategy, as those of a container. */
export async function checkResources(
  kube: KubeClient,
  name: string,
  { strategy, template }: ConfigSpec,
  call: Call,
): Promise<ResourceRequirements | undefined> {
  const containers = [{ name: "hook", image: PLACEHOLDER_IMAGE, resources: strategy?.resources }];
  const trial = { spec: { containers, resourceClaims: template.spec?.resourceClaims } };
  const fieldFor = (field = "") => `spec.strategy.resources${field.split(".resources")[1] ?? ""}`;
  const checked = (await dryRun(kube, name, trial, call, fieldFor)).spec?.containers[0]?.resources;
  const path = ["spec", "strategy", "resources"];
  reportUnknownFields(call, droppedFields(withoutZeroValues(strategy?.resources ?? {}), checked, path));
  return checked;
}

/** `fieldFor` gives the config's field for one that the cluster names. */
async function dryRun(
  kube: KubeClient,
  name: string,
  template: PodTemplateSpec,
  { namespace }: Call,
  fieldFor: (field: string | undefined) => string,
): Promise<PodTemplateSpec> {
  const trial = { metadata: { namespace, generateName: "dry-run-" }, template };
  try {
    return (await kube.create(PodTemplates, trial, { dryRun: "All", fieldValidation: "Ignore" })).template ?? {};
  } catch (error) {
    if (!hasReason(error, "Invalid", "BadRequest")) throw error;
    const causes = error.details?.causes ?? [{ message: error.message }];
    throw invalid(
      DeploymentConfigs,
      name,
      causes.map(({ field, message }) => ({ field: fieldFor(field), message })),
    );
  }
}

/** Drops zero values, as the cluster does, so that `hostNetwork: false` is not reported as an unknown field. */
function withoutZeroValues(value: object): unknown {
  const isZeroValue = (field: unknown) => !field || (typeof field === "object" && Object.keys(field).length === 0);
  function unlessZero(this: unknown, _key: string, field: unknown): unknown {
    return isZeroValue(field) && !Array.isArray(this) ? undefined : field;
  }
  return viaPlainJson([value], (plain) => JSON.parse(JSON.stringify(plain), unlessZero));
}
