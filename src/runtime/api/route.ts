import { qualifiedName } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { Action } from "#runtime/auth/authority";
import { rootOf } from "./discovery.ts";
import { badRequest } from "./errors.ts";
import { isTrue } from "./query.ts";
import { type Endpoint, type Resource, verbsOf } from "./resource.ts";

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | "deletecollection";

/** The resource and the action that a request's method and path select. */
export interface ApiRoute {
  resource: Resource;
  /** The resource itself, or one of its subresources. */
  endpoint: Endpoint;
  action: Action & { verb: Verb };
  /** The segments behind a webhook's name. */
  rest: string[];
}

const ON_COLLECTION: Record<string, Verb> = { GET: "list", POST: "create", DELETE: "deletecollection" };
const ON_OBJECT: Record<string, Verb> = { GET: "get", POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };

export function findRoute(resources: Resource[], method: string, path: string, query: URLSearchParams): ApiRoute {
  const unknown = () => new StatusError("NotFound", "the server could not find the requested resource");
  const [, root, tail = ""] = /^\/(api\/[^/]+|apis\/[^/]+\/[^/]+)\/(.+)$/.exec(path) ?? [];
  const segments = tail.split("/").map(decodeSegment);
  const namespace = segments[0] === "namespaces" && segments.length > 2 ? segments.splice(0, 2)[1] : undefined;
  const [plural, name, subresource, ...rest] = segments;

  const resource = resources.find((known) => known.type.plural === plural && rootOf(known) === root);
  if (!resource) throw unknown();
  const { type, subresources = {} } = resource;
  const endpoint = subresource ? new Map(Object.entries(subresources)).get(subresource) : resource;
  const misplaced = type.namespaced ? !namespace && (name || method !== "GET") : namespace;
  if (!endpoint || misplaced || (rest.length > 0 && !endpoint.isWebhook)) throw unknown();

  let verb = (name ? ON_OBJECT : ON_COLLECTION)[method];
  if (verb === "list" && isTrue(query.get("watch"))) verb = "watch";
  if (!verb || !verbsOf(endpoint).includes(verb) || (verb === "create" && name && !subresource)) {
    const target = qualifiedName(type) + (subresource ? `/${subresource}` : "");
    throw new StatusError("MethodNotAllowed", `${verb ?? method} is not supported on ${target}`);
  }
  return {
    resource,
    endpoint,
    rest,
    action: { verb, group: type.group, resource: type.plural, subresource, namespace, name },
  };
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw badRequest("the path is not validly percent-encoded");
  }
}
