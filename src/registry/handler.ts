import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { RegistryError } from "../images/errors.ts";
import { isRegistryHost } from "../images/reference.ts";
import { StatusError } from "../kube/status.ts";
import { type Handler, sendJson, splitUrl } from "../support/http.ts";
import { admit, authenticate, issueToken, type Need, parseRepositoryName, TOKEN_PATH } from "./access.ts";
import { getBlob, headBlob } from "./blob-routes.ts";
import { removeBlob, removeManifest } from "./delete-routes.ts";
import type { Registry, RepositoryExchange } from "./exchange.ts";
import { getCatalog, getReferrers, getTags } from "./listing-routes.ts";
import { getManifest, putManifest } from "./manifest-routes.ts";
import { cancelUpload, finishUpload, startUpload, uploadChunk, uploadStatus } from "./upload-routes.ts";

type Operation = [Need, (exchange: RepositoryExchange) => Promise<void>];

/** Each pattern captures the repository and the target. */
const ROUTES: [RegExp, Record<string, Operation>][] = [
  [
    /^\/v2\/(.+)\/manifests\/([^/]+)$/,
    {
      GET: ["pull", getManifest],
      HEAD: ["pull", getManifest],
      PUT: ["push", putManifest],
      DELETE: ["delete", removeManifest],
    },
  ],
  [/^\/v2\/(.+)\/blobs\/uploads\/?()$/, { POST: ["push", startUpload] }],
  [
    /^\/v2\/(.+)\/blobs\/uploads\/([\w-]+)$/,
    {
      GET: ["push", uploadStatus],
      PATCH: ["push", uploadChunk],
      PUT: ["push", finishUpload],
      DELETE: ["push", cancelUpload],
    },
  ],
  [
    /^\/v2\/(.+)\/blobs\/([^/]+)$/,
    { GET: ["pull", getBlob], HEAD: ["pull", headBlob], DELETE: ["delete", removeBlob] },
  ],
  [/^\/v2\/(.+)\/tags\/(list)$/, { GET: ["pull", getTags] }],
  [/^\/v2\/(.+)\/referrers\/([^/]+)$/, { GET: ["pull", getReferrers] }],
];

export function isRegistryPath(path: string): boolean {
  return path === "/v2" || path.startsWith("/v2/") || path === TOKEN_PATH;
}

/** The OCI distribution protocol. */
export function registryHandler(registry: Registry): Handler {
  return (request, response) =>
    dispatch(registry, request, response).catch((error: unknown) => fail(registry, request, response, error));
}

async function dispatch(registry: Registry, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { path, query } = splitUrl(request);
  const { method = "" } = request;
  response.setHeader("docker-distribution-api-version", "registry/2.0");
  if (path === TOKEN_PATH) return issueToken(registry, request, response);

  const exchange = { registry, request, response, query, user: await authenticate(registry, request) };
  if (path === "/v2/" || path === "/v2") return sendJson(response, 200, {});
  if (path === "/v2/_catalog" && method === "GET") return getCatalog(exchange);
  for (const [pattern, operations] of ROUTES) {
    const [, name, target = ""] = pattern.exec(path) ?? [];
    if (name === undefined) continue;
    const [need, operate] = operations[method] ?? [];
    if (!need || !operate) throw new RegistryError("UNSUPPORTED", `${method} is not supported here`);
    const key = await admit(registry, exchange.user, parseRepositoryName(name), need);
    return operate({ ...exchange, key, target: target.replace(/%3a/i, ":") });
  }
  throw new RegistryError("UNSUPPORTED", "there is no such endpoint", 404);
}

function fail({ log }: Registry, request: IncomingMessage, response: ServerResponse, error: unknown): void {
  if (response.destroyed) return;
  const { code, message, status } = toRegistryError(error);
  if (status >= 500)
    log.error({ err: error, method: request.method, path: splitUrl(request).path }, "a registry request failed");
  if (response.headersSent) return void response.destroy();
  if (status === 401) response.setHeader("www-authenticate", challenge(request, code === "DENIED"));
  sendJson(response, status, { errors: [{ code, message }] });
}

function toRegistryError(error: unknown): RegistryError {
  if (error instanceof RegistryError) return error;
  if (error instanceof StatusError)
    return new RegistryError("UNAVAILABLE", "the cluster cannot be asked who may do what");
  return new RegistryError("UNKNOWN", "an internal error occurred; the server's log has the cause");
}

function challenge({ headers: { host = "" }, socket }: IncomingMessage, wasDenied: boolean): string {
  if (wasDenied || !isRegistryHost(host)) return 'Basic realm="openshift",error="access denied"';
  return `Bearer realm="${socket instanceof TLSSocket ? "https" : "http"}://${host}${TOKEN_PATH}"`;
}
