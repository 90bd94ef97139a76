import type { IncomingMessage, ServerResponse } from "node:http";
import { BUILD_CACHE_NAMESPACE, cacheOwnerOf, isLiveCache } from "#core/images/build-cache";
import { isCopyRepository } from "#core/images/copies";
import { RegistryError } from "#core/images/errors";
import { isProject, notAProject } from "#core/images/projects";
import { isPathComponent } from "#core/images/reference";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import type { RepositoryKey } from "#core/images/repositories";
import { sendJson, tokenOf } from "#core/support/http";
import type { Action, Authority, User } from "#runtime/auth/authority";
import { serviceAccountOf } from "#runtime/auth/service-account";
import type { Context } from "#runtime/controller/context";

export const TOKEN_PATH = "/openshift/token";
/** What a request wants to do to a repository. */
export type AccessLevel = "pull" | "push" | "delete";

const ANONYMOUS_TOKEN = "anonymous";
const COPIES = { group: "berth.dev", resource: "imagecopies" };

/** The RBAC action on one image stream, on those of a project, or on all. */
export function streamAction(verb: string, namespace?: string, name?: string): Action {
  return { verb, group: "image.openshift.io", resource: "imagestreams", namespace, name };
}

/** The RBAC action for a pull or a push. A build cache holds layers that the image omits, so it needs push rights. */
export function layersAction(name: RepositoryName, level: "pull" | "push"): Action {
  if (isCopyRepository(name)) return { ...COPIES, verb: level, namespace: name.project };
  const cacheOwner = cacheOwnerOf(name);
  const verb = level === "pull" && !cacheOwner ? "get" : "update";
  return {
    verb,
    group: "image.openshift.io",
    resource: "imagestreams",
    subresource: "layers",
    namespace: (cacheOwner ?? name).project,
    name: name.stream,
  };
}

/** No role lets anyone pull a kept copy, whose content a login has paid for. Only its project's service accounts may. */
export function withCopyPulls(authority: Authority): Authority {
  return {
    authenticate: (token) => authority.authenticate(token),
    async allows(user, action) {
      const isPull = action.verb === "pull" && action.group === COPIES.group && action.resource === COPIES.resource;
      const account = isPull ? serviceAccountOf(user.name) : undefined;
      return (account && account.namespace === action.namespace) || authority.allows(user, action);
    },
  };
}

export async function authenticate({ authority }: Context, request: IncomingMessage): Promise<User> {
  const token = tokenOf(request);
  if (!token || token === ANONYMOUS_TOKEN) throw new RegistryError("UNAUTHORIZED", "authentication required");
  const user = await authority.authenticate(token);
  if (!user) throw new RegistryError("UNAUTHORIZED", "the token is not valid");
  return user;
}

/** As in OpenShift, the password is an API token and comes back as it is; each request is authorized on its own. */
export async function issueToken(context: Context, request: IncomingMessage, response: ServerResponse): Promise<void> {
  // Clients try OAuth's POST first, and fall back to GET on a 404.
  if (request.method !== "GET") throw new RegistryError("UNSUPPORTED", "ask for a token with GET", 404);
  const token = tokenOf(request) ?? ANONYMOUS_TOKEN;
  if (token !== ANONYMOUS_TOKEN) await authenticate(context, request);
  sendJson(response, 200, { token, access_token: token }, { "cache-control": "no-store" });
}

/** OpenShift answers a refusal with 401, and its clients expect that. */
export function denied({ name }: User, what: string): RegistryError {
  return new RegistryError("DENIED", `access denied: ${name} may not ${what}`, 401);
}

export function parseRepositoryName(name: string): RepositoryName {
  const [project = "", stream, ...deeper] = name.split("/");
  if (stream === undefined || deeper.length > 0) {
    throw new RegistryError(
      "NAME_INVALID",
      `"${name}" is not a repository: a name has exactly two parts, project/stream`,
    );
  }
  if (![project, stream].every(isPathComponent)) {
    throw new RegistryError(
      "NAME_INVALID",
      `"${name}" is not a repository: use lower-case letters, digits and separators`,
    );
  }
  return { project, stream };
}

const ACCESS_PHRASES: Record<AccessLevel, string> = { pull: "pull from", push: "push to", delete: "delete from" };

async function may({ authority }: Context, user: User, name: RepositoryName, level: AccessLevel): Promise<boolean> {
  if (level !== "delete") return authority.allows(user, layersAction(name, level));
  const deletion = { verb: "delete", group: "image.openshift.io" };
  return (
    (await authority.allows(user, { ...deletion, resource: "images" })) ||
    authority.allows(user, { ...deletion, resource: "imagestreamtags", namespace: name.project })
  );
}

/** Authorizes the caller before any lookup, so that a refusal does not reveal what exists. */
export async function authorizeRepository(
  context: Context,
  user: User,
  name: RepositoryName,
  level: AccessLevel,
): Promise<RepositoryKey> {
  if (!(await may(context, user, name, level)))
    throw denied(user, `${ACCESS_PHRASES[level]} ${formatRepository(name)}`);
  const namespace = await context.findNamespace(name.project);
  const { uid: projectUid, deletionTimestamp } = namespace?.metadata ?? {};
  if (!projectUid) {
    throw new RegistryError("NAME_UNKNOWN", `there is no project ${name.project}; make it with oc new-project`);
  }
  if (name.project === BUILD_CACHE_NAMESPACE) {
    if (!(await isLiveCache(context.store.db, name)))
      throw new RegistryError("DENIED", "no BuildConfig has this cache");
  } else if (level === "push" && !isProject(namespace)) throw new RegistryError("DENIED", notAProject(name.project));
  if (isCopyRepository(name) && level === "push") throw new RegistryError("DENIED", "only Berth writes kept copies");
  if (deletionTimestamp && level === "push")
    throw new RegistryError("DENIED", `the project ${name.project} is being deleted`);
  return { project: name.project, stream: name.stream, projectUid };
}
