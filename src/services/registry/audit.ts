import type { IncomingMessage, ServerResponse } from "node:http";
import type { RequestInfo } from "#runtime/audit/request-info";
import { ADMIN_BLOBS } from "./pruner-routes.ts";

const IMAGE_API = { apiGroup: "image.openshift.io", apiVersion: "v1" };
const ROUTE = /^\/v2\/([^/]+)\/([^/]+)\/(manifests|blobs)\/([^/]+|uploads\/)$/;

/**
 * What the audit log says of an answered request, in the terms of the image API. A push is its manifest, or the
 * upload that was refused before it came to that.
 */
export function auditedAs(request: IncomingMessage, response: ServerResponse, path: string): RequestInfo | undefined {
  const { method } = request;
  if (method === "DELETE" && path.startsWith(ADMIN_BLOBS))
    return { verb: "delete", objectRef: { ...IMAGE_API, resource: "blobs", name: path.slice(ADMIN_BLOBS.length) } };
  const [, namespace, stream, kind, encoded] = ROUTE.exec(path) ?? [];
  if (!encoded) return undefined;
  const target = encoded.replace(/%3a/i, ":");
  const on = (resource: string, name?: string, subresource?: string) => ({
    objectRef: { ...IMAGE_API, resource, namespace, name, subresource },
  });

  if (kind === "blobs") {
    if (method === "DELETE") return { verb: "delete", ...on("imagestreams", `${stream}@${target}`, "layers") };
    const isRefused = method === "POST" && [401, 403].includes(response.statusCode);
    return isRefused ? { verb: "update", ...on("imagestreams", stream, "layers") } : undefined;
  }
  if (method !== "PUT" && method !== "DELETE") return undefined;
  const digest = response.getHeader("docker-content-digest");
  return {
    verb: method === "PUT" ? "update" : "delete",
    ...(target.includes(":")
      ? on("imagestreamimages", `${stream}@${target}`)
      : on("imagestreamtags", `${stream}:${target}`)),
    annotations: digest ? { "berth.dev/digest": String(digest) } : undefined,
  };
}
