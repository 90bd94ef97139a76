import type { IncomingMessage } from "node:http";
import type { Blobs } from "#core/images/blobs";
import { viaOfPush } from "#features/builds/caller";
import { consoleHandler } from "#features/console/handler";
import { frontDoorRouter } from "#features/front-door/router";
import { oauthEndpoints } from "#features/oauth/endpoints";
import { SignIns } from "#features/oauth/sign-in";
import type { FrontDoor } from "#features/users/front-door";
import type { Feature } from "#runtime/api/feature";
import { apiHandler } from "#runtime/api/handler";
import type { Resource } from "#runtime/api/resource";
import { AuditLog } from "#runtime/audit/audit-log";
import type { AuditWriter } from "#runtime/audit/writer";
import { forwardedUser } from "#runtime/auth/front-proxy";
import { routerPorts } from "#runtime/config/access";
import type { Context } from "#runtime/controller/context";
import { runOnLeader } from "#runtime/controller/leader";
import { registryHandler } from "#services/registry/handler";
import type { Attachment } from "./attachment.ts";
import { identifier } from "./callers.ts";
import { type Handlers, pathListing } from "./dispatch.ts";
import type { ListeningEndpoint } from "./endpoint.ts";
import { GROUPS, ROLES, type StartFeature } from "./features.ts";
import { SERVICE_HOST } from "./identity.ts";
import { localRouterMetrics, monitoringHandlers } from "./monitoring.ts";
import type { ServerOptions } from "./options.ts";
import { startServices } from "./services.ts";

interface Parts {
  featureStarters: StartFeature[];
  blobs: Blobs;
  attachment: Attachment | undefined;
  endpoint: ListeningEndpoint;
  auditWriter: AuditWriter;
  frontDoor: FrontDoor | undefined;
}

/** Starts every feature and then their controllers, and gives all that answers requests. */
export async function startHandlers(
  context: Context,
  { mode, data, config, connection, registryHost, listProcesses }: ServerOptions,
  { featureStarters, blobs, attachment, endpoint, auditWriter, frontDoor }: Parts,
): Promise<Handlers> {
  const { ca } = endpoint;
  context.names.add(endpoint.certifiedNames);
  const cluster = attachment?.cluster;
  const resources: Resource[] = [];
  const common = { mode, context, cluster, config, data, blobs, ca, allRoles: ROLES, allResources: resources };
  const { services, own } = await startServices(common);
  const localProxy = mode === "local" ? attachment?.frontProxy : undefined;
  const audit = new AuditLog(auditWriter, {
    ownGroups: GROUPS,
    isFromApiServer: localProxy && ((request) => forwardedUser(request, localProxy) !== undefined),
  });
  // A pod's own address means nothing to a browser.
  const url = mode === "installed" ? registryHost && `https://${registryHost}` : endpoint.url;

  const features: Feature[] = [];
  for (const start of featureStarters)
    features.push(await start({ ...common, ...services, audit, url, listProcesses, frontDoor }));
  features.push(own);
  resources.push(...features.flatMap((feature) => feature.resources ?? []));
  const controllers = features.flatMap((feature) => feature.controllers ?? []);
  const webhooks = features.flatMap((feature) => [...(feature.webhooks ?? [])]);
  runOnLeader(context, cluster, controllers);

  const identify = identifier(context.authority, attachment?.frontProxy);
  const kubernetesDefinitions = attachment?.kubernetesDefinitions ?? (async () => ({}));
  const isFromApiServer = (request: IncomingMessage) =>
    Boolean(attachment && forwardedUser(request, attachment.frontProxy));
  const delegate = frontDoor && frontDoorRouter(context, { resources, connection, config, audit, isFromApiServer });
  // An installation's API server does not know Berth's tokens, so there the console uses the front door.
  const ownAddress = { server: endpoint.ownUrl, ca: ca.cert, serverName: SERVICE_HOST };
  const api = !cluster || (mode === "installed" && frontDoor) ? ownAddress : cluster.kube.address;
  const signIns = frontDoor && (await SignIns.open({ ...context, audit }, config, frontDoor));
  const oauth = signIns ? oauthEndpoints(signIns, config) : [];
  const exact = new Map([...monitoringHandlers(context, blobs.bytes), ...webhooks, ...oauth]);
  if (mode === "local") exact.set("/metrics/router", localRouterMetrics(ca.cert, config.router.domain));
  exact.set("/debug/paths", pathListing(context.authority, exact));
  return {
    api: apiHandler({ ...context, resources, identify, delegate, kubernetesDefinitions, audit }),
    registry: registryHandler({ ...context, ...services, blobs, viaOfPush, audit }),
    console: consoleHandler(context, {
      api,
      isOwnApi: api === ownAddress,
      signIns,
      audit,
      hasCluster: cluster !== undefined,
      ca: ca.cert,
      routerPorts: () => routerPorts(data),
    }),
    exact,
  };
}
