import type { IncomingMessage, ServerResponse } from "node:http";
import { z } from "zod";
import { unlessThrows } from "#core/support/errors";
import { sendJson } from "#core/support/http";
import { Projects } from "#features/projects/schemas";
import { LARGE_BODY_BYTES, mediaTypeOf, readBytes } from "#runtime/api/decode";
import { badRequest } from "#runtime/api/errors";
import type { Resource } from "#runtime/api/resource";
import type { Action, Authority, User } from "#runtime/auth/authority";
import { protobufFields } from "./protobuf.ts";
import type { ApiProxy } from "./proxy.ts";

const API_VERSION = "authorization.k8s.io/v1";
export const SELF_REVIEW_PATH = `/apis/${API_VERSION}/selfsubjectaccessreviews`;

const text = z.string().default("");
const attributes = z.object({
  namespace: text,
  verb: text,
  group: text,
  resource: text,
  subresource: text,
  name: text,
});
const reviewSchema = z.object({ spec: z.object({ resourceAttributes: attributes }) });

/**
 * Answers `oc auth can-i` where no API server could: with no cluster, and about projects. Everyone has the verbs on
 * those, and Berth checks each call itself.
 */
export function selfReviewer(authority: Authority, resources: Resource[], proxy: ApiProxy | undefined) {
  const projects = resources.find(({ type }) => type === Projects);

  async function mayUseProject(user: User, action: Action): Promise<boolean> {
    const name = ["create", "deletecollection"].includes(action.verb) ? undefined : action.name || action.namespace;
    const required = projects?.requires?.({ ...action, namespace: undefined, name });
    return !required || authority.allows(user, required);
  }

  return async (request: IncomingMessage, response: ServerResponse, user: User): Promise<void> => {
    const body = await readBytes(request, LARGE_BODY_BYTES);
    const action = mediaTypeOf(request).endsWith("protobuf") ? fromProtobuf(body) : fromJson(body);
    const isProject = action?.group === Projects.group && action.resource === Projects.plural;
    if (proxy && !isProject) return proxy.forward(request, response, user, body);
    if (!action) throw badRequest("with no cluster, a review must have spec.resourceAttributes");
    const allowed = await (isProject ? mayUseProject(user, action) : authority.allows(user, action));
    const review = { metadata: {}, spec: { resourceAttributes: action }, status: { allowed } };
    sendJson(response, 201, { apiVersion: API_VERSION, kind: "SelfSubjectAccessReview", ...review });
  };
}

function fromJson(body: Buffer): Action | undefined {
  return unlessThrows(() => reviewSchema.parse(JSON.parse(body.toString())).spec.resourceAttributes);
}

/** Kubernetes' clients send four bytes of magic and an envelope. The numbers are those of its `generated.proto` files. */
function fromProtobuf(body: Buffer): Action | undefined {
  const review = protobufFields(body.subarray(4)).get(2);
  const spec = protobufFields(review).get(2);
  const resourceAttributes = protobufFields(spec).get(1);
  if (!resourceAttributes) return undefined;
  const fields = protobufFields(resourceAttributes);
  const at = (number: number) => fields.get(number)?.toString() ?? "";
  return { namespace: at(1), verb: at(2), group: at(3), resource: at(5), subresource: at(6), name: at(7) };
}
