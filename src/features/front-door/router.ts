import type { IncomingMessage } from "node:http";
import type { Connection } from "#core/kube/kubeconfig";
import { isUpgrade, sendJson, splitUrl } from "#core/support/http";
import { CONSOLE_PATH } from "#features/console/protocol";
import { publicUrl } from "#features/oauth/public-url";
import type { Delegate } from "#runtime/api/handler";
import { isTrue } from "#runtime/api/query";
import type { Resource } from "#runtime/api/resource";
import type { AuditLog } from "#runtime/audit/audit-log";
import type { Config } from "#runtime/config/config";
import type { Context } from "#runtime/controller/context";
import { ApiProxy } from "./proxy.ts";
import { SELF_REVIEW_PATH, selfReviewer } from "./self-review.ts";

/** What the front door stands before. With no `connection` there is no cluster, and nothing is forwarded. */
export interface FrontDoorOptions {
  resources: Resource[];
  connection: Connection | undefined;
  config: Config;
  audit: AuditLog;
  /** Whether the cluster's API server sent this. It would get it back without end. */
  isFromApiServer(request: IncomingMessage): boolean;
}

/** Where `oc whoami --show-console` looks. */
const CONSOLE_CONFIG = { namespace: "openshift-config-managed", name: "console-public" };
const CONSOLE_CONFIG_PATH = `/api/v1/namespaces/${CONSOLE_CONFIG.namespace}/configmaps/${CONSOLE_CONFIG.name}`;

/**
 * Makes Berth's address a whole API endpoint, by taking the requests that are for none of Berth's groups. Discovery is
 * among them, since the cluster's includes those groups.
 */
export function frontDoorRouter(
  { authority, signal }: Context,
  { resources, connection, config, audit, isFromApiServer }: FrontDoorOptions,
): (request: IncomingMessage) => Delegate | undefined {
  const ownGroups = new Set(resources.map(({ type }) => type.group));
  const proxy = connection && new ApiProxy(connection, audit, signal);
  const reviewSelf = selfReviewer(authority, resources, proxy);

  return (request) => {
    const { path, query } = splitUrl(request);
    const [, root, group = ""] = path.split("/", 3);
    if (!path.startsWith("/") || (root === "apis" && ownGroups.has(group)) || isFromApiServer(request))
      return undefined;
    if (request.method === "POST" && path === SELF_REVIEW_PATH)
      return { serve: (response, user) => reviewSelf(request, response, user) };
    if (request.method === "GET" && path === CONSOLE_CONFIG_PATH) {
      const data = { consoleURL: `${publicUrl(request, config)}${CONSOLE_PATH}/` };
      const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: CONSOLE_CONFIG, data };
      return { serve: async (response) => sendJson(response, 200, configMap) };
    }
    const isLongRunning = isUpgrade(request) || isTrue(query.get("watch")) || isTrue(query.get("follow"));
    return proxy && { isLongRunning, serve: (response, user) => proxy.forward(request, response, user) };
  };
}
