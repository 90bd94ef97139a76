import type { IncomingMessage, ServerResponse } from "node:http";
import type { KubeList, KubeObject } from "#core/kinds/objects";
import { sendJson } from "#core/support/http";
import { decodeObject } from "./decode.ts";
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
  storage: Required<Storage<KubeObject>>;
  selector: Selector;
  view: View;
  /** The call's field manager. A server-side apply adds its configuration to it. */
  writer: FieldWriter;
  /** Authorizes another verb, as when an apply turns out to create the object. */
  authorize(verb: Verb): Promise<void>;
  kubernetesDefinitions(): Promise<Definitions>;
}

export async function reply(exchange: ApiExchange, code: number, object: object): Promise<void> {
  const { response, view } = exchange;
  sendJson(response, code, await show(exchange, object), { "content-type": view.contentType });
}

export async function replyWithList(exchange: ApiExchange, list: KubeList<KubeObject>): Promise<void> {
  const { response, view } = exchange;
  const items = await redacted(exchange, list.items);
  sendJson(response, 200, view.many({ ...list, items }), { "content-type": view.contentType });
}

/** An object as the caller may see it, and in the form that they asked for. */
export async function show(exchange: ApiExchange, object: KubeObject): Promise<object> {
  const [visible = {}] = await redacted(exchange, [object]);
  return exchange.view.one(visible);
}

async function redacted({ resource, endpoint, call }: ApiExchange, objects: KubeObject[]): Promise<KubeObject[]> {
  return resource.redact && endpoint.type.kind === resource.type.kind ? resource.redact(call, objects) : objects;
}

/** The body as an object of the endpoint's kind, which must agree with the path about its name and namespace. */
export function decode({ endpoint, call }: ApiExchange, document: unknown): KubeObject {
  const object = decodeObject(endpoint, document, call);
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
export function decodePatched(exchange: ApiExchange, patched: unknown, current: KubeObject): KubeObject {
  const { metadata, ...rest } = decode(exchange, patched);
  const resourceVersion = metadata?.resourceVersion || current.metadata?.resourceVersion;
  return { ...rest, metadata: { ...metadata, resourceVersion } };
}
