import type { Blobs } from "#core/images/blobs";
import { DAY, HOUR } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { startImageNames } from "#features/admission/names/index";
import { webhookPaths } from "#features/admission/paths";
import { startPullHistory } from "#features/admission/pull-history-controller";
import { doorOfPush } from "#features/builds/caller";
import { OutsidePruners } from "#features/retention/outside-pruners";
import { TOKEN_WEBHOOK_PATH } from "#features/users/paths";
import { tokenWebhook } from "#features/users/token-webhook";
import { apiHandler } from "#runtime/api/handler";
import type { Context } from "#runtime/controller/context";
import { onLeader } from "#runtime/controller/leader";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { startHolds } from "#services/holds/refresh";
import { registryHandler } from "#services/registry/handler";
import { PullThrough } from "#services/registry/pull-through";
import { Uploads } from "#services/registry/uploads";
import { startAdmission } from "./admission.ts";
import type { Attachment } from "./attachment.ts";
import { identifier } from "./callers.ts";
import { startConsole } from "./console.ts";
import { type Handlers, pathListing } from "./dispatch.ts";
import type { Entrance } from "./entrance.ts";
import { monitoringHandlers } from "./monitoring.ts";
import type { ServerOptions } from "./options.ts";
import { startSubjects } from "./subjects.ts";

/** Starts every subject, and gives all that answers requests. */
export async function startHandlers(
  context: Context,
  options: ServerOptions,
  { blobs, attachment, entrance }: { blobs: Blobs; attachment: Attachment | undefined; entrance: Entrance },
): Promise<Handlers> {
  const { data, config } = options;
  const { ca } = entrance;
  context.names.add(entrance.certifiedNames);
  const cluster = attachment?.cluster;
  const inLocalCluster = options.listenFd !== undefined;
  const identify = identifier(context.authority, attachment?.frontProxy);
  const refreshHolds = await startHolds(context, cluster, {
    ignored: config.retention.ignore,
    further: config.clusters,
  });
  const pullThrough = new PullThrough(context, blobs, new OutsideRegistries(config.registries, cluster?.kube));
  const pruning = new OutsidePruners(context, cluster, refreshHolds);
  const volumes = inLocalCluster ? data.path("cluster", "volumes") : undefined;
  const surroundings = {
    cluster,
    inLocalCluster,
    volumes,
    ca: ca.cert,
    blobs,
    pullThrough,
    refreshHolds,
    pruning,
    imageNames: startImageNames(context, cluster, { ...config, missing: config.images.missing }),
    config,
  };
  const admission = cluster && (await startAdmission(context, cluster, surroundings, webhookPaths(ca.key)));
  if (cluster && options.inPod) startPullHistory(context, cluster);
  const web = startConsole(context, options, { blobs, cluster, entrance });
  const resources = [
    ...(await startSubjects(context, surroundings)),
    ...web.resources,
    ...(admission?.resources ?? []),
  ];
  const kubernetesDefinitions = attachment?.kubernetesDefinitions ?? (async () => ({}));
  const uploads = new Uploads(blobs);
  const handlers = {
    api: apiHandler({ ...context, resources, identify, kubernetesDefinitions }),
    registry: registryHandler({ ...context, blobs, uploads, pullThrough, refreshHolds, pruning, doorOfPush }),
    console: web.handler,
    exact: new Map([...monitoringHandlers(context, blobs.bytes), ...(admission?.handlers ?? [])]),
  };
  handlers.exact.set("/debug/paths", pathListing(context.authority, handlers.exact));
  if (cluster) handlers.exact.set(TOKEN_WEBHOOK_PATH, tokenWebhook(context));
  onLeader(context, (context) => keepTidy(context, blobs, uploads));
  return handlers;
}

function keepTidy(context: Context, blobs: Blobs, uploads: Uploads): void {
  void periodically(context, "removing abandoned uploads", HOUR, () => uploads.removeAbandoned(context.store.now()));
  void periodically(context, "removing leftover blobs", DAY, () => blobs.removeLeftovers(context.signal));
}
