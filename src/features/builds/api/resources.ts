import type { KubeClient } from "#core/kube/client";
import type { Resource } from "#runtime/api/resource";
import { logEndpoint } from "../log/endpoint.ts";
import { podNameOf } from "../names.ts";
import { phaseOf } from "../phases.ts";
import { type Build, type BuildConfig, BuildConfigs, Builds, buildConfigSchema, buildSchema } from "../schema.ts";
import type { Services } from "../services.ts";
import { webhookEndpoint } from "../triggers/webhooks.ts";
import { BUILD_COLUMNS, CONFIG_COLUMNS } from "./columns.ts";
import { hostKeysEndpoint, type SecretClient } from "./host-keys.ts";
import { imagesEndpoint } from "./images.ts";
import { cloneEndpoint, instantiateBinaryEndpoint, instantiateEndpoint } from "./instantiate.ts";
import { uploadEndpoint } from "./upload.ts";

export function configResource(services: Services, kube: Pick<KubeClient, "find">): Resource<BuildConfig> {
  return {
    type: BuildConfigs,
    schema: buildConfigSchema,
    shortNames: ["bc"],
    categories: ["all"],
    columns: CONFIG_COLUMNS,
    storage: services.configs,
    subresources: {
      instantiate: instantiateEndpoint(services),
      instantiatebinary: instantiateBinaryEndpoint(services),
      webhooks: webhookEndpoint(services, kube),
    },
  };
}

export function buildResource(services: Services, kube: SecretClient): Resource<Build> {
  // These check by themselves that the caller is the build's own pod.
  const forPod = {
    upload: uploadEndpoint(services),
    images: imagesEndpoint(services),
    hostkeys: hostKeysEndpoint(services, kube),
  };
  return {
    type: Builds,
    schema: buildSchema,
    categories: ["all"],
    columns: BUILD_COLUMNS,
    selectableFields: ["status.phase", { name: "status", read: phaseOf }, { name: "podName", read: podNameOf }],
    storage: services.builds,
    requires: (action) => (Object.hasOwn(forPod, action.subresource ?? "") ? undefined : action),
    subresources: { clone: cloneEndpoint(services), log: logEndpoint(services), ...forPod },
  };
}
