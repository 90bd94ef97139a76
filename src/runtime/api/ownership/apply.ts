import type { KubeObject } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import { isJsonObject } from "#core/support/json";
import { badRequest } from "../errors.ts";
import { type ApiExchange, decode, decodePatched, readBody } from "../exchange.ts";
import { toJsonSchema } from "../json-schema.ts";
import { isTrue } from "../query.ts";
import { reply } from "../reply.ts";
import { applyTask } from "./managers.ts";

/** Server-side apply: sets the fields that one manager wants, and creates the object if it is missing. */
export async function serverSideApply(exchange: ApiExchange): Promise<void> {
  const { call, storage, endpoint, resource, writer, flow } = exchange;
  const config = await readConfig(exchange);
  if (endpoint.storage.apply) return reply(exchange, 200, await storage.apply(call, await decode(exchange, config)));
  const schemas = { schema: toJsonSchema(endpoint.schema), definitions: await exchange.kubernetesDefinitions() };
  writer.apply = { config, force: isTrue(call.query.get("force")) };

  const appliedTo = (live: KubeObject) => applyTask(flow, live, config, schemas, { ...writer, apply: undefined });
  const edit = async (live: KubeObject) => decodePatched(exchange, await appliedTo(live), live);
  const update = async () => reply(exchange, 200, await storage.update(call, edit));
  try {
    await update();
  } catch (error) {
    const isMissing = hasReason(error, "NotFound") && error.details?.kind === endpoint.type.plural;
    if (!isMissing || endpoint !== resource || !endpoint.storage.create) throw error;
    await exchange.authorize("create");
    await storage.create(call, await decode(exchange, await appliedTo({}))).then(
      (created) => reply(exchange, 201, created ?? {}),
      (raced) => (hasReason(raced, "AlreadyExists") ? update() : Promise.reject(raced)),
    );
  }
}

async function readConfig(exchange: ApiExchange): Promise<KubeObject> {
  if (!exchange.call.query.get("fieldManager")) throw badRequest("server-side apply needs a fieldManager");
  const config = await readBody(exchange);
  if (!isJsonObject(config) || !config.apiVersion || !config.kind) {
    throw badRequest("an applied object needs an apiVersion and a kind");
  }
  if (isJsonObject(config.metadata) && config.metadata.managedFields) {
    throw badRequest("an applied object cannot have metadata.managedFields");
  }
  return config;
}
