import { startImageNames } from "../admission/names/index.ts";
import { webhookPaths } from "../admission/paths.ts";
import { startPullHistory } from "../admission/pull-history-controller.ts";
import type { Context } from "../api/context.ts";
import { apiHandler } from "../api/handler.ts";
import { onLeader } from "../api/leader.ts";
import { doorOfPush } from "../builds/caller.ts";
import type { Blobs } from "../images/blobs.ts";
import { OutsideRegistries } from "../registry/client/outside.ts";
import { registryHandler } from "../registry/handler.ts";
import { PullThrough } from "../registry/pull-through.ts";
import { Uploads } from "../registry/uploads.ts";
import { OutsidePruners } from "../retention/outside-pruners.ts";
import { startHolds } from "../services/holds/refresh.ts";
import { DAY, HOUR } from "../support/duration.ts";
import { periodically } from "../support/periodic.ts";
import { TOKEN_WEBHOOK_PATH } from "../users/paths.ts";
import { tokenWebhook } from "../users/token-webhook.ts";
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
