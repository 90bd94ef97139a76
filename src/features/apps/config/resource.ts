import { refuseInvalid } from "#runtime/api/errors";
import { checkPreconditions } from "#runtime/api/metadata";
import type { Column, Resource, Storage } from "#runtime/api/resource";
import type { Apps } from "../services.ts";
import { fireTriggers } from "../triggers/resolve.ts";
import { instantiateEndpoint } from "./instantiate.ts";
import { logEndpoint } from "./log.ts";
import { rollbackEndpoint } from "./rollback.ts";
import { scaleEndpoint } from "./scale.ts";
import { type DeploymentConfig, DeploymentConfigs, deploymentConfigSchema } from "./schema.ts";
import { hasConfigTrigger, imageTriggersOf, latestVersionOf } from "./spec.ts";
import { statusProblems } from "./validate.ts";

export const COLUMNS: Column<DeploymentConfig>[] = [
  { name: "Revision", cell: latestVersionOf },
  { name: "Desired", cell: ({ spec }) => (spec.test ? `${spec.replicas} (during test)` : (spec.replicas ?? 0)) },
  { name: "Current", cell: ({ status }) => status?.updatedReplicas ?? 0 },
  { name: "Triggered By", cell: triggeredBy },
];

export function configResource(apps: Apps): Resource<DeploymentConfig> {
  const { configs } = apps;
  const kind = { type: DeploymentConfigs, schema: deploymentConfigSchema };
  return {
    ...kind,
    shortNames: ["dc"],
    categories: ["all"],
    columns: COLUMNS,
    storage: {
      async get(call) {
        // However long the controller's queue, `oc rollout status` after `oc tag` must not see the last success.
        // What goes wrong here is the controller's to report.
        await fireTriggers(apps, call).catch(() => undefined);
        return configs.get(call);
      },
      list: (call, query) => configs.list(call, query),
      watch: (call, query) => configs.watch(call, query),
      create: (call, config) => configs.create(call, config),
      update: (call, edit) => configs.update(call, edit),
      delete: (call, options) => configs.delete(call, options),
    },
    subresources: {
      status: { ...kind, storage: statusStorage(apps) },
      scale: scaleEndpoint(apps),
      instantiate: instantiateEndpoint(apps),
      rollback: rollbackEndpoint(apps),
      log: logEndpoint(apps),
    },
  };
}

function statusStorage({ configs }: Apps): Storage<DeploymentConfig> {
  return {
    get: (call) => configs.get(call),
    update: (call, edit) =>
      configs.modify(call, async (current) => {
        const { metadata, status } = await edit(structuredClone(current));
        checkPreconditions(DeploymentConfigs, current, metadata);
        refuseInvalid(DeploymentConfigs, call.name, statusProblems(status, current.status));
        return { ...current, status };
      }),
  };
}

function triggeredBy({ spec }: DeploymentConfig): string {
  const tags = new Set(
    imageTriggersOf(spec).flatMap(({ automatic, from }) => (automatic ? `image(${from.name})` : [])),
  );
  return [...(hasConfigTrigger(spec) ? ["config"] : []), ...tags].join(",");
}
