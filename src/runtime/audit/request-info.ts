import { unescape as percentDecode } from "node:querystring";
import type { AuditEvent } from "./event.ts";

/** What a request does, and to what. */
export type RequestInfo = Pick<AuditEvent, "verb" | "objectRef" | "annotations">;

const VERBS: Record<string, string> = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };
const NAMESPACE_SUBRESOURCES = ["status", "finalize"];

/** Reads a request of the API as kube-apiserver does, whether or not anything serves its resource. */
export function requestInfo(method: string, url: string): RequestInfo {
  const [path = "", query] = url.split("?");
  const [root, ...parts] = percentDecode(path).replace(/^\/+/, "").split("/");
  const apiGroup = root === "apis" ? parts.shift() : undefined;
  const apiVersion = parts.shift();
  let verb = parts[0] === "watch" ? (parts.shift() ?? "") : (VERBS[method] ?? "get");
  const namespace = parts[0] === "namespaces" ? parts[1] : undefined;
  if (namespace && parts[2] && !NAMESPACE_SUBRESOURCES.includes(parts[2])) parts.splice(0, 2);
  const [resource, name, subresource] = parts;
  if (!resource || (root !== "api" && root !== "apis")) return { verb };

  const isWatch = !/^(0|false)$/i.test(new URLSearchParams(query).get("watch") ?? "0");
  if (!name && verb === "get") verb = isWatch ? "watch" : "list";
  if (!name && verb === "delete") verb = "deletecollection";
  return { verb, objectRef: { resource, namespace, name, apiGroup, apiVersion, subresource } };
}
