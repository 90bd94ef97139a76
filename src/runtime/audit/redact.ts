import { randomUUID } from "node:crypto";
import { type AuditEvent, type ObjectRef, SignInAnnotation, type UserInfo } from "./event.ts";

const REDACTED = "[redacted]";
const MAX_TEXT = 256;
const MAX_GROUPS = 32;
const MAX_ADDRESSES = 4;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** A user's token or a JSON Web Token, wherever someone has pasted one. */
const TOKEN = /sha256~[\w~-]+|eyJ[\w-]{8,}\.[\w.-]*/g;
/** Their objects are named after a token or a code, and `oc logout` may send the token itself. */
const TOKEN_KINDS = /^(user)?oauth\w+tokens$/;
/** In a webhook's path that lacks a segment, the secret stands where one of these belongs. */
const BUILD_CONFIG_SUBRESOURCES = ["instantiate", "instantiatebinary", "webhooks"];

const KEPT_PARAMETERS = ["container", "dryRun", "labelSelector", "tag"];
const KEPT_ANNOTATIONS = ["authorization.k8s.io/decision", "berth.dev/digest", ...Object.values(SignInAnnotation)];

/**
 * An event of bounded size with no secret. It is built anew from the fields that are known to be safe: a path may end
 * in a webhook's secret, a query has the arguments of `exec`, and an error's message may quote either.
 */
export function redact(event: AuditEvent): AuditEvent {
  const { user, impersonatedUser, responseStatus: status, annotations = {} } = event;
  const objectRef = event.objectRef && redactRef(event.objectRef);
  const kept = Object.entries(annotations).filter(([key]) => KEPT_ANNOTATIONS.includes(key));
  return {
    kind: "Event",
    apiVersion: "audit.k8s.io/v1",
    level: "Metadata",
    // A client may choose it.
    auditID: UUID.test(event.auditID) ? event.auditID : randomUUID(),
    stage: event.stage,
    requestURI: redactUri(event, objectRef),
    verb: event.verb,
    user: redactUser(user),
    impersonatedUser: impersonatedUser && redactUser(impersonatedUser),
    sourceIPs: event.sourceIPs?.slice(-MAX_ADDRESSES),
    userAgent: cleanIfAny(event.userAgent),
    objectRef,
    responseStatus: status && { metadata: {}, code: status.code, reason: cleanIfAny(status.reason) },
    requestReceivedTimestamp: event.requestReceivedTimestamp,
    stageTimestamp: event.stageTimestamp,
    annotations: kept.length > 0 ? Object.fromEntries(kept.map(([key, value]) => [key, clean(value)])) : undefined,
  };
}

function redactUser({ username, uid, groups }: UserInfo): UserInfo {
  return { username: clean(username), uid: cleanIfAny(uid), groups: groups?.slice(0, MAX_GROUPS).map(clean) };
}

function redactRef({ resource, namespace, name, apiGroup, apiVersion, subresource }: ObjectRef): ObjectRef {
  const isToken = TOKEN_KINDS.test(resource);
  const isUnknown = resource === "buildconfigs" && !BUILD_CONFIG_SUBRESOURCES.includes(subresource ?? "");
  return {
    resource: clean(resource ?? ""),
    namespace: cleanIfAny(namespace),
    name: cleanIfAny(name && isToken ? REDACTED : name),
    apiGroup: cleanIfAny(apiGroup),
    apiVersion: cleanIfAny(apiVersion),
    subresource: cleanIfAny(subresource && (isToken || isUnknown) ? REDACTED : subresource),
  };
}

function redactUri({ requestURI, verb }: AuditEvent, objectRef: ObjectRef | undefined): string {
  const [sentPath = "", ...sentQuery] = requestURI.split("?");
  const sent = new URLSearchParams(sentQuery.join("?"));
  const query = new URLSearchParams();
  for (const name of KEPT_PARAMETERS) if (sent.has(name)) query.set(name, clean(sent.getAll(name).join()));
  // The paths of the registry and of a sign-in are ones that Berth has matched, and have no secret.
  const path = objectRef && !/^\/(v2|admin\/blobs)\//.test(sentPath) ? pathOf(objectRef, verb) : clean(sentPath);
  return query.size > 0 ? `${path}?${query}` : path;
}

function pathOf({ apiGroup, apiVersion, namespace, resource, name, subresource }: ObjectRef, verb: string): string {
  const root = apiGroup ? ["apis", apiGroup, apiVersion] : ["api", apiVersion];
  const scope = namespace && resource !== "namespaces" ? ["namespaces", namespace] : [];
  const isOnCollection = ["create", "list", "watch"].includes(verb) && !subresource;
  return `/${[...root, ...scope, resource, ...(isOnCollection ? [] : [name, subresource])].filter(Boolean).join("/")}`;
}

function clean(text: string): string {
  return text
    .slice(0, MAX_TEXT)
    .replace(TOKEN, REDACTED)
    .replace(/\p{Cc}/gu, "?");
}

function cleanIfAny(text: string | undefined): string | undefined {
  return text ? clean(text) : undefined;
}
