import { z } from "zod";
import { keyOf, subresourceType } from "#core/kinds/objects";
import { invalid } from "#runtime/api/errors";
import type { Endpoint } from "#runtime/api/resource";
import { kindSchema, objectReference, stringMap } from "#runtime/api/schema";
import { revisionName } from "../rollout/naming.ts";
import type { Revision } from "../rollout/revision.ts";
import { listRevisions } from "../rollout/revision-store.ts";
import type { Apps } from "../services.ts";
import { type ConfigSpec, type DeploymentConfig, DeploymentConfigs } from "./schema.ts";
import { imageTriggersOf, latestVersionOf } from "./spec.ts";

const parts = z
  .object({
    from: objectReference.describe("The ReplicationController to go back to, if no revision is given."),
    revision: z.int32().min(0).describe("Default: the one before the latest."),
    includeTemplate: z.boolean(),
    includeTriggers: z.boolean(),
    includeReplicationMeta: z.boolean(),
    includeStrategy: z.boolean(),
  })
  .partial();
type Parts = z.infer<typeof parts>;

const schema = kindSchema("A request for a DeploymentConfig as it would be after going back to a revision.", {
  name: z.string().optional(),
  updatedAnnotations: stringMap.optional(),
  spec: parts,
});

/** Stores nothing: the client rolls back by sending the answer as an update. */
export function rollbackEndpoint({ configs, cluster }: Apps): Endpoint<z.infer<typeof schema>> {
  return {
    type: subresourceType(DeploymentConfigs, "DeploymentConfigRollback"),
    schema,
    storage: {
      async create(call, { spec: asked, updatedAnnotations }) {
        const config = await configs.get(call);
        const target = targetOf(config, await listRevisions(cluster.kube, config), asked);
        return {
          ...config,
          metadata: { ...config.metadata, annotations: { ...config.metadata?.annotations, ...updatedAnnotations } },
          spec: rolledBack(config.spec, target.spec, asked),
          status: { ...config.status, latestVersion: latestVersionOf(config) + 1 },
        };
      },
    },
  };
}

export function targetOf(config: DeploymentConfig, revisions: readonly Revision[], asked: Parts): Revision {
  const { name } = keyOf(config);
  const refusal = (message: string) => invalid(DeploymentConfigs, name, [{ field: "spec.revision", message }]);
  const latest = latestVersionOf(config);
  if (latest <= 1) throw refusal("there is no earlier revision to roll back to");

  const wanted = asked.revision
    ? revisionName(name, asked.revision)
    : asked.from?.name || revisionName(name, latest - 1);
  const target = revisions.find((revision) => revision.name === wanted);
  if (wanted === revisionName(name, latest)) throw refusal(`revision ${latest} is already the latest`);
  if (!target) throw refusal(`there is no replication controller "${wanted}"`);
  return target;
}

function rolledBack(current: ConfigSpec, old: ConfigSpec, asked: Parts): ConfigSpec {
  const spec = structuredClone({
    ...current,
    ...(asked.includeTemplate && { template: old.template }),
    ...(asked.includeTriggers && { triggers: old.triggers }),
    ...(asked.includeStrategy && { strategy: old.strategy }),
    ...(asked.includeReplicationMeta && { replicas: old.replicas, selector: old.selector }),
  });
  // Automatic triggers would bring the newest image straight back.
  for (const trigger of imageTriggersOf(spec)) trigger.automatic = undefined;
  return spec;
}
