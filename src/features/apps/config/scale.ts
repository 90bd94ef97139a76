import { z } from "zod";
import { resourceType } from "#core/kinds/objects";
import { checkPreconditions } from "#runtime/api/metadata";
import type { Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { labelValue } from "../rollout/naming.ts";
import type { Apps } from "../services.ts";
import { type DeploymentConfig, DeploymentConfigs } from "./schema.ts";

const schema = kindSchema("The number of pods of a DeploymentConfig.", {
  spec: z.object({ replicas: z.int32().min(0).optional() }).optional(),
  status: z.looseObject({}).optional(),
});
type Scale = z.infer<typeof schema>;

export function scaleEndpoint({ configs }: Apps): Endpoint<Scale> {
  return {
    type: resourceType("autoscaling/v1", "Scale", DeploymentConfigs.plural, "namespaced"),
    alsoAccepts: ["extensions/v1beta1"],
    schema,
    storage: {
      get: (call) => configs.get(call).then(scaleOf),
      async update(call, edit) {
        const scaled = await configs.modify(call, async (config) => {
          const { metadata, spec } = await edit(scaleOf(config));
          checkPreconditions(DeploymentConfigs, config, metadata);
          return { ...config, spec: { ...config.spec, replicas: spec?.replicas ?? 0 } };
        });
        return scaleOf(scaled);
      },
    },
  };
}

function scaleOf({ metadata, spec, status }: DeploymentConfig): Scale {
  const { name = "", namespace, uid, resourceVersion, creationTimestamp } = metadata ?? {};
  const selector = Object.entries({ ...spec.selector, deploymentconfig: labelValue(name) }).map((pair) =>
    pair.join("="),
  );
  return {
    apiVersion: "autoscaling/v1",
    kind: "Scale",
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
    spec: { replicas: spec.replicas },
    status: { replicas: status?.replicas ?? 0, selector: selector.sort().join(",") },
  };
}
