import { subresourceType } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { SECOND } from "#core/support/duration";
import type { Column, Endpoint, Resource } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { ago } from "#runtime/api/views";
import { requireOwnPod } from "../caller.ts";
import { logEndpoint } from "../log/endpoint.ts";
import { podNameOf } from "../names.ts";
import { phaseOf } from "../phases.ts";
import { type Build, type BuildConfig, BuildConfigs, Builds, buildConfigSchema, buildSchema } from "../schema.ts";
import type { BuildServices } from "../services.ts";
import { lastVersionOf } from "../spec.ts";
import { webhookEndpoint } from "../triggers/webhooks.ts";
import { hostKeysEndpoint, type SecretClient } from "./host-keys.ts";
import { imagesEndpoint } from "./images.ts";
import { cloneEndpoint, instantiateBinaryEndpoint, instantiateEndpoint } from "./instantiate.ts";

const CONFIG_COLUMNS: Column<BuildConfig>[] = [
  { name: "Type", cell: ({ spec }) => spec.strategy.type ?? "" },
  { name: "From", cell: ({ spec }) => at(spec.source?.type, spec.source?.git?.ref) },
  { name: "Latest", cell: lastVersionOf },
];

const BUILD_COLUMNS: Column<Build>[] = [
  { name: "Type", cell: ({ spec }) => spec.strategy.type ?? "" },
  {
    name: "From",
    cell: ({ spec }) => at(spec.source?.type, spec.revision?.git?.commit?.slice(0, 7) || spec.source?.git?.ref),
  },
  { name: "Status", cell: (build) => phaseOf(build) + (build.status?.reason ? ` (${build.status.reason})` : "") },
  { name: "Started", cell: ({ status }) => ago(status?.startTimestamp) },
  { name: "Duration", cell: durationCell },
];

function at(source = "", revision: string | undefined): string {
  return revision ? `${source}@${revision}` : source;
}

function durationCell({ status: { startTimestamp = "", completionTimestamp } = {} }: Build): string {
  if (!completionTimestamp) return "";
  const seconds = (Date.parse(completionTimestamp) - Date.parse(startTimestamp)) / SECOND;
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
}

export function configResource(services: BuildServices, kube: Pick<KubeClient, "find">): Resource<BuildConfig> {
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

export function buildResource(services: BuildServices, kube: SecretClient): Resource<Build> {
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

/** Where a binary build's pod fetches its source. */
function uploadEndpoint({ context, uploads }: BuildServices): Endpoint {
  return {
    type: subresourceType(Builds, "BuildUpload"),
    schema: kindSchema("What was uploaded for a binary build.", {}),
    mediaType: "application/octet-stream",
    storage: {
      async stream(call) {
        const { metadata } = await requireOwnPod(context.store.db, call, "read its upload");
        const content = await uploads.read(metadata?.uid ?? "");
        if (!content) throw new StatusError("NotFound", `there is no upload for "${call.name}"; one is kept for a day`);
        return content;
      },
    },
  };
}
