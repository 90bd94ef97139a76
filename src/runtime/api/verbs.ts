import { z } from "zod";
import { apiVersionOf, keyOf } from "#core/kinds/objects";
import { ignore, StatusError, success } from "#core/kinds/status";
import { SECOND } from "#core/support/duration";
import { sendJson, writePiece } from "#core/support/http";
import { stringifyJson } from "#core/support/json";
import { withTimeout } from "#core/support/wait";
import { mediaTypeOf, readDocument } from "./decode.ts";
import { badRequest } from "./errors.ts";
import { type ApiExchange, decode, decodePatched, reply, replyWithList, show } from "./exchange.ts";
import { toJsonSchema } from "./json-schema.ts";
import { serverSideApply } from "./ownership/apply.ts";
import { APPLY_PATCH, patcherFor } from "./patch.ts";
import { isTrue, wholeNumber } from "./query.ts";
import type { Call, DeleteOptions } from "./resource.ts";
import type { Verb } from "./route.ts";

const MAX_WATCH_SECONDS = 3600;

export const VERBS: Record<Verb, (exchange: ApiExchange) => Promise<void>> = {
  async get(exchange) {
    const { call, storage, endpoint, response } = exchange;
    if (!endpoint.storage.stream) return reply(exchange, 200, await storage.get(call));
    const pieces = await storage.stream(call);
    response.writeHead(200, { "content-type": endpoint.mediaType ?? "text/plain; charset=utf-8" }).flushHeaders();
    for await (const piece of pieces) await writePiece(response, piece, call.signal);
    response.end();
  },

  async list(exchange) {
    const { call, storage, endpoint, selector, response } = exchange;
    if (endpoint.storage.probe) return sendJson(response, 200, await storage.probe(call));
    const query = {
      selector,
      limit: wholeNumber(call, "limit") || undefined,
      continue: call.query.get("continue") ?? "",
    };
    await replyWithList(exchange, await storage.list(call, query));
  },

  async watch(exchange) {
    const { call, view, response } = exchange;
    if (isTrue(call.query.get("sendInitialEvents"))) {
      throw new StatusError("Invalid", "sendInitialEvents is not supported; list, and then watch");
    }
    const resourceVersion = wholeNumber(call, "resourceVersion") ? `${call.query.get("resourceVersion")}` : undefined;
    const seconds = Math.min(wholeNumber(call, "timeoutSeconds") || MAX_WATCH_SECONDS, MAX_WATCH_SECONDS);
    response.writeHead(200, { "content-type": view.contentType }).flushHeaders();
    await withTimeout(call.signal, seconds * SECOND, (signal) => sendEvents(exchange, resourceVersion, signal));
    response.end();
  },

  async create(exchange) {
    const { call, storage, endpoint, request, response, rest } = exchange;
    if (endpoint.storage.receive) {
      return reply(exchange, endpoint.isWebhook ? 200 : 201, await storage.receive(call, request, rest));
    }
    const created = await storage.create(call, decode(exchange, await readDocument(request)));
    if (created) await reply(exchange, 201, created);
    else response.writeHead(204).end();
  },

  async update(exchange) {
    const { call, storage, request } = exchange;
    const object = decode(exchange, await readDocument(request));
    await reply(exchange, 200, await storage.update(call, () => structuredClone(object)));
  },

  async patch(exchange) {
    const { call, storage, endpoint, request } = exchange;
    if (mediaTypeOf(request) === APPLY_PATCH) return serverSideApply(exchange);
    const [patch, definitions] = await Promise.all([readDocument(request), exchange.kubernetesDefinitions()]);
    const apply = patcherFor(mediaTypeOf(request), patch, toJsonSchema(endpoint.schema), definitions);
    await reply(
      exchange,
      200,
      await storage.update(call, (current) => decodePatched(exchange, apply(current), current)),
    );
  },

  async delete(exchange) {
    const { storage, endpoint, response } = exchange;
    const { call, options } = await readDeleteOptions(exchange);
    const remaining = await storage.delete(call, options);
    if (remaining) await reply(exchange, 200, remaining);
    else sendJson(response, 200, success({ name: call.name, group: endpoint.type.group, kind: endpoint.type.plural }));
  },

  async deletecollection(exchange) {
    const { storage, selector } = exchange;
    const { call, options } = await readDeleteOptions(exchange);
    const list = await storage.list(call, { selector });
    for (const object of list.items)
      await storage.delete({ ...call, ...keyOf(object) }, options).catch(ignore("NotFound"));
    await replyWithList(exchange, list);
  },
};

async function sendEvents(
  exchange: ApiExchange,
  resourceVersion: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { call, storage, endpoint, selector, view, response } = exchange;
  const send = (event: object) => writePiece(response, `${stringifyJson(event)}\n`, signal);
  try {
    for await (const event of storage.watch({ ...call, signal }, { selector, resourceVersion })) {
      const object = { apiVersion: apiVersionOf(endpoint.type), kind: endpoint.type.kind, ...event.object };
      if (event.type !== "BOOKMARK") await send({ type: event.type, object: await show(exchange, object) });
      else if (isTrue(call.query.get("allowWatchBookmarks"))) {
        await send({ type: event.type, object: view.metadataOnly ? view.one(object) : object });
      }
    }
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof StatusError)) throw error;
    await send({ type: "ERROR", object: error.toStatus() });
  }
}

const deleteOptions = z.object({
  propagationPolicy: z.enum(["Background", "Foreground", "Orphan"]).nullish(),
  orphanDependents: z.boolean().nullish(),
  preconditions: z.object({ uid: z.string().optional(), resourceVersion: z.string().optional() }).nullish(),
  dryRun: z.array(z.literal("All")).nullish(),
});

async function readDeleteOptions({ request, call }: ApiExchange): Promise<{ call: Call; options: DeleteOptions }> {
  const fromQuery = { propagationPolicy: call.query.get("propagationPolicy") };
  const { data, error } = deleteOptions.safeParse((await readDocument(request)) ?? fromQuery);
  if (error) throw badRequest(`the DeleteOptions are not valid: ${z.prettifyError(error)}`);
  const propagationPolicy = data.propagationPolicy ?? (data.orphanDependents ? "Orphan" : undefined);
  return {
    call: { ...call, dryRun: call.dryRun || Boolean(data.dryRun?.length) },
    options: { propagationPolicy, preconditions: data.preconditions ?? undefined },
  };
}
