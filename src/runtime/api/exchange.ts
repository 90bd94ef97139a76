import type { IncomingMessage, ServerResponse } from "node:http";
import type { KubeObject } from "#core/kinds/objects";
import { fairPace } from "#core/support/fair-queue";
import type { Outcome } from "#runtime/audit/audit-log";
import { decodeObject, MAX_BODY_BYTES, readDocument } from "./decode.ts";
import { badRequest } from "./errors.ts";
import type { Definitions } from "./json-schema.ts";
import type { FieldWriter } from "./ownership/managers.ts";
import type { Call, Storage } from "./resource.ts";
import type { ApiRoute, Verb } from "./route.ts";
import type { Selector } from "./selectors.ts";
import type { View } from "./views.ts";

/** An authorized request. Its route guarantees that the storage has the method for its verb. */
export interface ApiExchange extends ApiRoute {
  request: IncomingMessage;
  response: ServerResponse;
  call: Call;
  /** Whose turn the work takes. */
  flow: string;
  storage: Required<Storage<KubeObject>>;
  selector: Selector;
  view: View;
  /** The call's field manager. A server-side apply adds its configuration to it. */
  writer: FieldWriter;
  /** For the audit log. */
  outcome: Outcome;
  /** Authorizes another verb, as when an apply turns out to create the object. */
  authorize(verb: Verb): Promise<void>;
  kubernetesDefinitions(): Promise<Definitions>;
}

export function readBody({ request, flow }: ApiExchange): Promise<unknown> {
  return readDocument(request, MAX_BODY_BYTES, flow);
}

/** The body as an object of the endpoint's kind, which must agree with the path about its name and namespace. */
export async function decode({ endpoint, call, flow }: ApiExchange, document: unknown): Promise<KubeObject> {
  const pace = fairPace(flow);
  const object = await decodeObject(endpoint, document, call, pace);
  await pace();
  const { namespace, name } = object.metadata ?? {};
  if (namespace && call.namespace && namespace !== call.namespace) {
    throw badRequest(
      `the namespace of the object (${namespace}) does not match that of the request (${call.namespace})`,
    );
  }
  if (name && call.name && name !== call.name) {
    throw badRequest(`the name of the object (${name}) does not match that of the request (${call.name})`);
  }
  return {
    ...object,
    metadata: { ...object.metadata, name: name || call.name || undefined, namespace: call.namespace },
  };
}

/** The result of a patch. One that names no resourceVersion is meant for whatever is current. */
export async function decodePatched(exchange: ApiExchange, patched: unknown, current: KubeObject): Promise<KubeObject> {
  const { metadata, ...rest } = await decode(exchange, patched);
  const resourceVersion = metadata?.resourceVersion || current.metadata?.resourceVersion;
  return { ...rest, metadata: { ...metadata, resourceVersion } };
}
