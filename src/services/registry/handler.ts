import { RegistryError } from "#core/images/errors";
import { giveWay } from "#core/support/fair-queue";
import { type Handler, sendJson, splitUrl } from "#core/support/http";
import { InFlight } from "#runtime/api/in-flight";
import type { User } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import {
  type AccessLevel,
  authenticate,
  authorizeRepository,
  issueToken,
  parseRepositoryName,
  TOKEN_PATH,
} from "./access.ts";
import { auditedAs } from "./audit.ts";
import { removeBlob, removeManifest } from "./delete-routes.ts";
import type { Registry, RegistryExchange, RepositoryExchange } from "./exchange.ts";
import { Leases } from "./leases.ts";
import { getCatalog, getReferrers, getTags } from "./listing-routes.ts";
import { Lookups } from "./lookups.ts";
import { getManifest, putManifest } from "./manifest-routes.ts";
import { registryMetrics } from "./metrics.ts";
import { ADMIN_BLOBS, pruneBlob } from "./pruner-routes.ts";
import { sendError } from "./refusal.ts";
import { getAnyBlob, headAnyBlob } from "./remote-blob-routes.ts";
import { cancelUpload, finishUpload, startUpload, uploadChunk, uploadStatus } from "./upload-routes.ts";

type Operation = [AccessLevel, (exchange: RepositoryExchange) => Promise<void>];

interface Route {
  /** The route's name in metrics. */
  subject: string;
  /** Captures the repository and the target. */
  pattern: RegExp;
  operations: Record<string, Operation>;
}

const ROUTES: Route[] = [
  {
    subject: "manifest",
    pattern: /^\/v2\/(.+)\/manifests\/([^/]+)$/,
    operations: {
      GET: ["pull", getManifest],
      HEAD: ["pull", getManifest],
      PUT: ["push", putManifest],
      DELETE: ["delete", removeManifest],
    },
  },
  { subject: "upload", pattern: /^\/v2\/(.+)\/blobs\/uploads\/?()$/, operations: { POST: ["push", startUpload] } },
  {
    subject: "blob",
    pattern: /^\/v2\/(.+)\/blobs\/([^/]+)$/,
    operations: { GET: ["pull", getAnyBlob], HEAD: ["pull", headAnyBlob], DELETE: ["delete", removeBlob] },
  },
  {
    subject: "upload",
    pattern: /^\/v2\/(.+)\/blobs\/uploads\/([^/]+)$/,
    operations: {
      GET: ["push", uploadStatus],
      PATCH: ["push", uploadChunk],
      PUT: ["push", finishUpload],
      DELETE: ["push", cancelUpload],
    },
  },
  { subject: "tags", pattern: /^\/v2\/(.+)\/tags\/(list)$/, operations: { GET: ["pull", getTags] } },
  { subject: "referrers", pattern: /^\/v2\/(.+)\/referrers\/([^/]+)$/, operations: { GET: ["pull", getReferrers] } },
];

/** Every method and pattern that the registry answers. */
export const REGISTRY_PATHS = [
  ...ROUTES.flatMap(({ pattern, operations }) =>
    Object.keys(operations).map((method) => ({ method, pattern: pattern.source })),
  ),
  ...["^/v2/?$", "^/v2/_catalog$", `^${TOKEN_PATH}$`].map((pattern) => ({ method: "GET", pattern })),
  { method: "DELETE", pattern: `^${ADMIN_BLOBS}` },
];

export function isRegistryPath(path: string): boolean {
  return path === "/v2" || path.startsWith("/v2/") || path === TOKEN_PATH || path.startsWith(ADMIN_BLOBS);
}

/** Serves the OCI distribution protocol. */
export function registryHandler(given: Omit<Registry, "lookups" | "leases">): Handler {
  const registry = { ...given, lookups: Lookups.of(given.store), leases: new Leases(given, given.blobs) };
  const observe = registryMetrics(registry);
  const serve = fairDispatcher();
  return async (request, response) => {
    const startedAt = performance.now();
    const { path, query } = splitUrl(request);
    const { method = "" } = request;
    const route = ROUTES.find(({ pattern }) => pattern.test(path));
    // Clients check this header on first contact. Setting it on every route would slow pulls.
    if (!route) response.setHeader("docker-distribution-api-version", "registry/2.0");
    const record = method === "GET" || method === "HEAD" ? undefined : registry.audit?.described(request, response);
    let user: User | undefined;
    try {
      if (path === TOKEN_PATH) await issueToken(registry, request, response);
      else {
        user = await authenticate(registry, request);
        await serve({ registry, request, response, query, user }, path, route);
      }
    } catch (error) {
      sendError(registry.log, request, response, error);
    }
    const change = record && auditedAs(request, response, path);
    if (change && user) record(user, change);
    observe(route?.operations[method] ? `${method} ${route.subject}` : "other", response, startedAt);
    registry.log.debug({ method, path, status: response.statusCode }, "a registry request");
  };
}

/** Dispatches within a user's limits. Pulls go first, and a manifest is answered too soon to be worth counting. */
function fairDispatcher(): typeof dispatch {
  const [downloads, others] = [new InFlight("downloads"), new InFlight("registry requests")];
  return (exchange, path, route) => {
    const { request, user } = exchange;
    const operate = route?.operations[request.method ?? ""]?.[1];
    if (operate === getManifest || isVersionCheck(path)) return dispatch(exchange, path, route);
    const serve = () => dispatch(exchange, path, route);
    if (operate === getAnyBlob || operate === headAnyBlob) return downloads.run(user, serve);
    return others.run(user, () => giveWay(flowOf(user)).then(serve));
  };
}

function isVersionCheck(path: string): boolean {
  return path === "/v2/" || path === "/v2";
}

async function dispatch(exchange: RegistryExchange, path: string, route: Route | undefined): Promise<void> {
  const { registry, request, response, query, user } = exchange;
  const { method = "" } = request;
  if (!route) {
    if (isVersionCheck(path)) return sendJson(response, 200, {});
    if (path === "/v2/_catalog" && method === "GET") return getCatalog(exchange);
    if (path.startsWith(ADMIN_BLOBS)) return pruneBlob(exchange, path.slice(ADMIN_BLOBS.length));
    throw new RegistryError("UNSUPPORTED", "there is no such endpoint", 404);
  }
  const operation = route.operations[method];
  if (!operation) {
    response.setHeader("allow", Object.keys(route.operations).join(", "));
    throw new RegistryError("UNSUPPORTED", `${method} is not supported here`);
  }
  const [level, operate] = operation;
  const [, name = "", target = ""] = route.pattern.exec(path) ?? [];
  const key = await authorizeRepository(registry, user, parseRepositoryName(name), level);
  return operate({ registry, request, response, query, user, key, target: target.replace(/%3a/i, ":") });
}
