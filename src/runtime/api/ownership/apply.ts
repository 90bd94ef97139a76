import type { KubeObject } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import { isJsonObject } from "#core/support/json";
import { readDocument } from "../decode.ts";
import { badRequest } from "../errors.ts";
import { type ApiExchange, decode, decodePatched, reply } from "../exchange.ts";
import { toJsonSchema } from "../json-schema.ts";
import { isTrue } from "../query.ts";
import { applyConfig } from "./managers.ts";
import { Shape } from "./shape.ts";

/** Server-side apply: sets the fields that one manager wants, and creates the object if it is missing. */
export async function serverSideApply(exchange: ApiExchange): Promise<void> {
  const { call, storage, endpoint, resource, writer } = exchange;
  const config = await readConfig(exchange);
  if (endpoint.storage.apply) return reply(exchange, 200, await storage.apply(call, decode(exchange, config)));
  const shape = new Shape(toJsonSchema(endpoint.schema), await exchange.kubernetesDefinitions());
  writer.apply = { config, force: isTrue(call.query.get("force")) };

  const edit = (live: KubeObject) => decodePatched(exchange, applyConfig(live, config, shape, writer), live);
  const update = async () => reply(exchange, 200, await storage.update(call, edit));
  try {
    await update();
  } catch (error) {
    const isMissing = hasReason(error, "NotFound") && error.details?.kind === endpoint.type.plural;
    if (!isMissing || endpoint !== resource || !endpoint.storage.create) throw error;
    await exchange.authorize("create");
    await storage.create(call, decode(exchange, applyConfig({}, config, shape, writer))).then(
      (created) => reply(exchange, 201, created ?? {}),
      (raced) => (hasReason(raced, "AlreadyExists") ? update() : Promise.reject(raced)),
    );
  }
}

async function readConfig({ request, call }: ApiExchange): Promise<KubeObject> {
  if (!call.query.get("fieldManager")) throw badRequest("server-side apply needs a fieldManager");
  const config = await readDocument(request);
  if (!isJsonObject(config) || !config.apiVersion || !config.kind) {
    throw badRequest("an applied object needs an apiVersion and a kind");
  }
  if (isJsonObject(config.metadata) && config.metadata.managedFields) {
    throw badRequest("an applied object cannot have metadata.managedFields");
  }
  return config;
}
