import { z } from "zod";
import { type KubeObject, keyOf, type WatchEvent } from "#core/kinds/objects";
import { ignore, StatusError, success } from "#core/kinds/status";
import { SECOND } from "#core/support/duration";
import { fairPace } from "#core/support/fair-queue";
import { sendJson } from "#core/support/http";
import { stringifyJson } from "#core/support/json";
import { copyJson } from "#core/support/json-pieces";
import { withTimeout } from "#core/support/wait";
import { FIRST_ISSUE_ONLY, mediaTypeOf } from "./decode.ts";
import { badRequest } from "./errors.ts";
import { type ApiExchange, decode, decodePatched, readBody } from "./exchange.ts";
import { toJsonSchema } from "./json-schema.ts";
import { serverSideApply } from "./ownership/apply.ts";
import { pagesOf } from "./paging.ts";
import { APPLY_PATCH, checkPatch, patchTask } from "./patch.ts";
import { isTrue, wholeNumber } from "./query.ts";
import { renderEvent, reply, replyWithList, send, write } from "./reply.ts";
import type { Call, DeleteOptions } from "./resource.ts";
import type { Verb } from "./route.ts";

const MAX_WATCH_SECONDS = 3600;

export const VERBS: Record<Verb, (exchange: ApiExchange) => Promise<void>> = {
  async get(exchange) {
    const { call, storage, endpoint, response, flow } = exchange;
    const rendered = exchange.view.name === "whole" && (await endpoint.storage.render?.(call));
    if (rendered) return send(exchange, 200, "application/json", rendered);
    if (!endpoint.storage.stream) return reply(exchange, 200, await storage.get(call));
    const pieces = await storage.stream(call);
    response.writeHead(200, { "content-type": endpoint.mediaType ?? "text/plain; charset=utf-8" }).flushHeaders();
    for await (const piece of pieces) {
      if (response.destroyed) break;
      await write(response, typeof piece === "string" ? Buffer.from(piece) : piece, flow);
    }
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
    await replyWithList(
      exchange,
      pagesOf((page) => storage.list(call, page), query),
    );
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
    const { call, storage, endpoint, request, response, rest, outcome } = exchange;
    if (endpoint.storage.receive) {
      return reply(exchange, endpoint.isWebhook ? 200 : 201, await storage.receive(call, request, rest));
    }
    const sent = await decode(exchange, await readBody(exchange));
    outcome.name = sent.metadata?.name;
    const created: KubeObject | undefined = await storage.create(call, sent);
    outcome.name = created?.metadata?.name ?? outcome.name;
    if (created) await reply(exchange, 201, created);
    else response.writeHead(204).end();
  },

  async update(exchange) {
    const { call, storage } = exchange;
    const object = await decode(exchange, await readBody(exchange));
    await reply(exchange, 200, await storage.update(call, () => copyJson(object, fairPace(exchange.flow))));
  },

  async patch(exchange) {
    const { call, storage, endpoint, request, flow } = exchange;
    const mediaType = mediaTypeOf(request);
    if (mediaType === APPLY_PATCH) return serverSideApply(exchange);
    const [patch, definitions] = await Promise.all([readBody(exchange), exchange.kubernetesDefinitions()]);
    checkPatch(mediaType, patch);
    const schema = toJsonSchema(endpoint.schema);
    const edit = async (current: KubeObject) =>
      decodePatched(exchange, await patchTask(flow, current, patch, mediaType, schema, definitions), current);
    await reply(exchange, 200, await storage.update(call, edit));
  },

  async delete(exchange) {
    const { storage, endpoint, response } = exchange;
    const { call, options } = await readDeleteOptions(exchange);
    const remaining = await storage.delete(call, options);
    if (remaining) await reply(exchange, 200, remaining);
    else sendJson(response, 200, success({ name: call.name, group: endpoint.type.group, kind: endpoint.type.plural }));
  },

  async deletecollection(exchange) {
    const { storage, endpoint, selector, flow } = exchange;
    const { call, options } = await readDeleteOptions(exchange);
    if (endpoint.storage.deleteCollection) {
      return replyWithList(exchange, [await storage.deleteCollection(call, { selector }, options)]);
    }
    const list = await storage.list(call, { selector });
    const pace = fairPace(flow);
    for (const object of list.items) {
      await storage.delete({ ...call, ...keyOf(object) }, options).catch(ignore("NotFound"));
      await pace();
    }
    await replyWithList(exchange, [list]);
  },
};

async function sendEvents(
  exchange: ApiExchange,
  resourceVersion: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { call, storage, selector, response, flow } = exchange;
  const wantsBookmarks = isTrue(call.query.get("allowWatchBookmarks"));
  const events = storage.watch({ ...call, signal }, { selector, resourceVersion })[Symbol.asyncIterator]();
  const pace = fairPace(flow);
  // In a function of its own, so that a client that does not read keeps only the line in memory, and not its object.
  async function nextLine(): Promise<Buffer | undefined> {
    while (!signal.aborted) {
      const { done, value }: IteratorResult<WatchEvent<KubeObject>> = await events.next();
      if (done) break;
      if (value.type !== "BOOKMARK" || wantsBookmarks) return renderEvent(exchange, value);
    }
    return undefined;
  }
  try {
    for (let line = await nextLine(); line; line = await nextLine()) {
      await write(response, line, flow);
      await pace();
    }
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof StatusError)) throw error;
    response.write(`${stringifyJson({ type: "ERROR", object: error.toStatus() })}\n`);
  } finally {
    await events.return?.();
  }
}

const deleteOptions = z.object({
  propagationPolicy: z.enum(["Background", "Foreground", "Orphan"]).nullish(),
  orphanDependents: z.boolean().nullish(),
  preconditions: z.object({ uid: z.string().optional(), resourceVersion: z.string().optional() }).nullish(),
  dryRun: z.array(z.literal("All")).nullish(),
});

async function readDeleteOptions(exchange: ApiExchange): Promise<{ call: Call; options: DeleteOptions }> {
  const { call } = exchange;
  const fromQuery = { propagationPolicy: call.query.get("propagationPolicy") };
  const { data, error } = deleteOptions.safeParse((await readBody(exchange)) ?? fromQuery, FIRST_ISSUE_ONLY);
  if (error) throw badRequest(`the DeleteOptions are not valid: ${z.prettifyError(error)}`);
  const propagationPolicy = data.propagationPolicy ?? (data.orphanDependents ? "Orphan" : undefined);
  return {
    call: { ...call, dryRun: call.dryRun || Boolean(data.dryRun?.length) },
    options: { propagationPolicy, preconditions: data.preconditions ?? undefined },
  };
}
