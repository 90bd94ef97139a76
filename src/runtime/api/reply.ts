import type { ServerResponse } from "node:http";
import { apiVersionOf, type KubeList, type KubeObject, type WatchEvent } from "#core/kinds/objects";
import { chunks, sum } from "#core/support/collections";
import { fairPace, giveWay } from "#core/support/fair-queue";
import { drained } from "#core/support/http";
import { stringifyJson } from "#core/support/json";
import { stringifyPieces } from "#core/support/json-pieces";
import type { Pace } from "#core/support/pace";
import type { ApiExchange } from "./exchange.ts";
import { RenderedJson } from "./resource.ts";

// Objects on their way to a client: redacted, in the form that was asked for, and written at the client's pace.

const PIECE_BYTES = 256 * 1024;
const REDACTED_AT_ONCE = 50;
const NEWLINE = Buffer.from("\n");

/** The lines of an event by its type and view, for as long as watches share its object. */
const renderedEvents = new WeakMap<KubeObject, Map<string, Promise<Buffer>>>();

export async function reply(exchange: ApiExchange, code: number, object: object): Promise<void> {
  const { view, flow } = exchange;
  if (object instanceof RenderedJson) return send(exchange, code, "application/json", [Buffer.from(object.text)]);
  const [visible = {}] = await redacted(exchange, [object]);
  await send(exchange, code, view.contentType, await encode(view.one(visible), fairPace(flow)));
}

/** Holds one page at a time. The metadata comes last, since only the last page knows whether there is more. */
export async function replyWithList(
  exchange: ApiExchange,
  pages: AsyncIterable<KubeList<KubeObject>> | KubeList<KubeObject>[],
): Promise<void> {
  const { response, view, flow } = exchange;
  const pace = fairPace(flow);
  let text = `${stringifyJson(view.listFields).slice(0, -1)},"${view.itemsField}":[`;
  let separator = "";
  let metadata = {};
  for await (const page of pages) {
    metadata = page.metadata;
    for (const some of chunks(page.items, REDACTED_AT_ONCE)) {
      for (const item of await redacted(exchange, some)) {
        await pace();
        text += separator;
        separator = ",";
        for (const piece of await stringifyPieces(view.item(item), pace)) {
          text += piece;
          if (text.length < PIECE_BYTES) continue;
          if (!response.headersSent) response.writeHead(200, { "content-type": view.contentType });
          await write(response, Buffer.from(text), flow);
          text = "";
          await pace();
        }
      }
    }
    if (response.destroyed) return;
  }
  text += `],"metadata":${stringifyJson(metadata)}}`;
  if (response.headersSent) response.end(text);
  else await send(exchange, 200, view.contentType, [Buffer.from(text)]);
}

/** An event's line in a watch. It is rendered once for all who may see the same object, and ask for the same view. */
export async function renderEvent(exchange: ApiExchange, { type, object }: WatchEvent<KubeObject>): Promise<Buffer> {
  const { endpoint, view, flow } = exchange;
  const [visible = {}] = type === "BOOKMARK" ? [object] : await redacted(exchange, [object]);
  const lines = renderedEvents.get(visible) ?? new Map<string, Promise<Buffer>>();
  const key = `${type} ${endpoint.type.kind} ${view.name}`;
  const known = lines.get(key);
  if (known) return known;
  const typed = { apiVersion: apiVersionOf(endpoint.type), kind: endpoint.type.kind, ...visible };
  const shown = type === "BOOKMARK" && !view.metadataOnly ? typed : view.one(typed);
  const line = encode({ type, object: shown }, fairPace(flow)).then((pieces) => Buffer.concat([...pieces, NEWLINE]));
  renderedEvents.set(visible, lines.set(key, line));
  return line;
}

/** Writes in pieces, and waits while the client is behind. It gives up in silence if the client goes. */
export async function write(response: ServerResponse, bytes: Uint8Array, flow: string): Promise<void> {
  for (let at = 0; at < bytes.length && !response.destroyed; at += PIECE_BYTES) {
    if (at > 0) await giveWay(flow);
    const hasRoom = response.write(bytes.subarray(at, at + PIECE_BYTES));
    if (!hasRoom && response.writableLength >= PIECE_BYTES) await drained(response);
  }
}

export async function send(
  { response, flow }: ApiExchange,
  code: number,
  type: string,
  pieces: Buffer[],
): Promise<void> {
  const pace = fairPace(flow);
  response.writeHead(code, { "content-type": type, "content-length": sum(pieces.map(({ length }) => length)) });
  for (const [at, piece] of pieces.entries()) {
    if (at > 0) await pace();
    await write(response, piece, flow);
  }
  response.end();
}

async function encode(value: object, pace: Pace): Promise<Buffer[]> {
  const pieces: Buffer[] = [];
  for (const text of await stringifyPieces(value, pace)) {
    if (pieces.length > 0) await pace();
    pieces.push(Buffer.from(text));
  }
  return pieces;
}

async function redacted({ resource, endpoint, call }: ApiExchange, objects: KubeObject[]): Promise<KubeObject[]> {
  return resource.redact && endpoint.type.kind === resource.type.kind ? resource.redact(call, objects) : objects;
}
