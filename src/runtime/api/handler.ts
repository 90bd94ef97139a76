import type { IncomingMessage, ServerResponse } from "node:http";
import { StatusError } from "#core/kinds/status";
import { BlobStoreUnavailable } from "#core/store/blob-store";
import { addWarning, type Handler, sendJson, splitUrl } from "#core/support/http";
import type { Log } from "#core/support/log";
import { ANONYMOUS_USER, type Authority, authorize, type User } from "#runtime/auth/authority";
import { discoveryDocuments } from "./discovery.ts";
import { toStatusError } from "./errors.ts";
import type { ApiExchange } from "./exchange.ts";
import type { Definitions } from "./json-schema.ts";
import { openApiDocument } from "./openapi.ts";
import { managerOf, ownerRecorder } from "./ownership/managers.ts";
import { readDryRun } from "./query.ts";
import type { Call, Resource } from "./resource.ts";
import { findRoute, type Verb } from "./route.ts";
import { parseSelector } from "./selectors.ts";
import { VERBS } from "./verbs.ts";
import { chooseView } from "./views.ts";

/** What an API handler serves, and how it identifies and authorizes its callers. */
export interface ApiOptions {
  resources: Resource[];
  authority: Authority;
  identify(request: IncomingMessage): Promise<User | undefined>;
  /** The cluster's schemas for the parts of Berth's kinds that Kubernetes defines. */
  kubernetesDefinitions(): Promise<Definitions>;
  log: Log;
  /** Ends watches and logs when the server stops. */
  signal: AbortSignal;
}

const OPENAPI_V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

/** Serves resources the way kube-apiserver would. */
export function apiHandler(options: ApiOptions): Handler {
  const { resources, kubernetesDefinitions, log } = options;
  const discovery = discoveryDocuments(resources);

  function callsWebhook(request: IncomingMessage): boolean {
    const { path, query } = splitUrl(request);
    try {
      return findRoute(resources, request.method ?? "", path, query).endpoint.isWebhook === true;
    } catch {
      return false;
    }
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const user = (await options.identify(request)) ?? (callsWebhook(request) ? ANONYMOUS_USER : undefined);
    if (!user) throw new StatusError("Unauthorized", "Unauthorized");
    const { path: rawPath, query } = splitUrl(request);
    const path = rawPath.replace(/\/$/, "");

    if (request.method === "GET") {
      // Clients that find no v2 document give up; an empty one sends them on to v3.
      if (path === "/openapi/v2" && request.headers.accept?.includes("protobuf")) {
        return void response.writeHead(200, { "content-type": OPENAPI_V2_PROTOBUF }).end();
      }
      const document = path.startsWith("/openapi/")
        ? await openApiDocument(path, resources, kubernetesDefinitions)
        : discovery.get(path);
      if (document) return sendJson(response, 200, document);
    }

    const route = findRoute(resources, request.method ?? "", path, query);
    const { resource, endpoint, action } = route;
    const selector = parseSelector(
      query.get("labelSelector") ?? "",
      query.get("fieldSelector") ?? "",
      resource.selectableFields,
    );
    // As in Kubernetes, a role for one named object also covers a list or watch of that name.
    const named = ["list", "watch"].includes(action.verb) ? { ...action, name: selector.name } : action;
    const authorizeVerb = async (verb: Verb) => {
      const required = resource.requires ? resource.requires({ ...named, verb }) : { ...named, verb };
      if (required) await authorize(options.authority, user, required);
    };
    await authorizeVerb(action.verb);

    const view = chooseView(endpoint, request.headers.accept, query);
    const writer = { manager: managerOf(request, query), subresource: action.subresource };
    const call: Call = {
      user,
      namespace: action.namespace,
      name: action.name ?? "",
      query,
      dryRun: readDryRun(query),
      metadataOnly: view.metadataOnly && request.method === "GET",
      signal: lifetimeOf(response, options.signal),
      warn: (text) => addWarning(response, text),
      recordOwners: ownerRecorder(resources, kubernetesDefinitions, writer),
    };
    const storage = endpoint.storage as ApiExchange["storage"];
    const exchange = { ...route, request, response, call, storage, selector, view, writer, kubernetesDefinitions };
    await VERBS[action.verb]({ ...exchange, authorize: authorizeVerb });
  }

  return (request, response) =>
    handle(request, response).catch((error: unknown) => {
      const status = toStatusError(error);
      const isHiddenFromCaller = status.reason === "InternalError" || error instanceof BlobStoreUnavailable;
      if (isHiddenFromCaller && !response.destroyed) {
        const path = callsWebhook(request) ? "(a webhook's, which is secret)" : splitUrl(request).path;
        log.error({ err: error, method: request.method, path }, "an API request failed");
      }
      if (response.headersSent) response.destroy();
      else sendJson(response, status.code, status.toStatus());
    });
}

/** Aborts when the caller goes away, or the server stops. */
export function lifetimeOf(response: ServerResponse, stopping: AbortSignal): AbortSignal {
  const lifetime = new AbortController();
  const end = () => {
    lifetime.abort();
    stopping.removeEventListener("abort", end);
  };
  stopping.addEventListener("abort", end);
  response.on("close", end);
  if (response.destroyed || stopping.aborted) end();
  return lifetime.signal;
}
