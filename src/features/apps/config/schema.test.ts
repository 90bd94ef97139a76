import { expect, test } from "vitest";
import { toJsonSchema } from "#runtime/api/json-schema";
import { deploymentConfigSchema } from "./schema.ts";

const faultsOf = (spec) => deploymentConfigSchema.safeParse({ spec }).error?.issues.map(({ path }) => path.join("."));

test("a config has a limited number of containers and triggers", () => {
  const specWith = (count) => ({
    template: { spec: { initContainers: [{}], containers: Array(count - 1).fill({}) } },
    triggers: Array(count).fill({ type: "ConfigChange" }),
  });
  expect(faultsOf(specWith(250))).toBeUndefined();
  expect(faultsOf(specWith(251))).toEqual(["spec.template", "spec.triggers"]);
});

test("the template's schema is the cluster's", () => {
  const { template } = toJsonSchema(deploymentConfigSchema).properties.spec.properties;
  expect(template.allOf).toEqual([{ $ref: "#/components/schemas/io.k8s.api.core.v1.PodTemplateSpec" }]);
});
