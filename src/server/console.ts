import type { Blobs } from "#core/images/blobs";
import type { Cluster } from "#core/kube/cluster";
import type { Handler } from "#core/support/http";
import { consoleHandler } from "#features/console/handler";
import { consoleResources } from "#features/console/resources";
import type { Resource } from "#runtime/api/resource";
import { routerPorts } from "#runtime/config/access";
import type { Context } from "#runtime/controller/context";
import type { Entrance } from "./entrance.ts";
import { SERVICE_HOST } from "./identity.ts";
import type { ServerOptions } from "./options.ts";

export function startConsole(
  context: Context,
  { data, inPod, listProcesses }: ServerOptions,
  { blobs, cluster, entrance }: { blobs: Blobs; cluster: Cluster | undefined; entrance: Entrance },
): { handler: Handler; resources: Resource[] } {
  const api = cluster?.kube.address ?? { server: entrance.ownUrl, ca: entrance.ca.cert, serverName: SERVICE_HOST };
  // A pod's own address means nothing to a browser.
  const url = inPod ? inPod.registryHost && `https://${inPod.registryHost}` : entrance.url;
  return {
    handler: consoleHandler(context, { api, hasCluster: cluster !== undefined, routerPorts: () => routerPorts(data) }),
    resources: consoleResources(context, { bytes: blobs.bytes, kube: cluster?.kube, listProcesses }, url),
  };
}
