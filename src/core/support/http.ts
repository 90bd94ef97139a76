import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { fromBase64 } from "./base64.ts";
import { MINUTE } from "./duration.ts";
import { stringifyJson } from "./json.ts";
import { limitBytes } from "./streams.ts";

export type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** How long a transfer may make no progress before its connection is closed. */
export const STALLED_AFTER_MS = 2 * MINUTE;

/** A request's body, refused at once if it declares more than `limit` bytes. The socket stays open for the reply. */
export function limitedBody(request: IncomingMessage, limit: number, tooLarge: () => Error): AsyncIterable<Buffer> {
  if (Number(request.headers["content-length"]) > limit) throw tooLarge();
  return limitBytes(request.iterator({ destroyOnReturn: false }), limit, tooLarge);
}

export function sendJson(response: ServerResponse, code: number, body: unknown, headers?: OutgoingHttpHeaders): void {
  const text = stringifyJson(body);
  response.writeHead(code, {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(text),
    ...headers,
  });
  response.end(text);
}

export function sendText(response: ServerResponse, code: number, text: string): void {
  response.writeHead(code, { "content-type": "text/plain; charset=utf-8" }).end(`${text}\n`);
}

/** Writes part of a reply, and waits while the client is slower than the server. */
export async function writePiece(
  response: ServerResponse,
  piece: string | Uint8Array,
  signal: AbortSignal,
): Promise<void> {
  if (!response.write(piece)) await once(response, "drain", { signal });
}

/** Waits until the client has taken what was written, or has gone. One that takes nothing for long is cut off. */
export async function drained(response: ServerResponse): Promise<void> {
  const { socket } = response.req;
  if (socket.destroyed) return;
  socket.setTimeout(STALLED_AFTER_MS);
  await new Promise<void>((resolve) => {
    const end = () => {
      response.off("drain", end);
      socket.off("close", end).setTimeout(0);
      resolve();
    };
    response.on("drain", end);
    socket.on("close", end);
  });
}

/** A request's path, still percent-encoded, and its query. */
export function splitUrl({ url = "/" }: IncomingMessage): { path: string; query: URLSearchParams } {
  const mark = url.indexOf("?");
  return { path: mark < 0 ? url : url.slice(0, mark), query: new URLSearchParams(mark < 0 ? "" : url.slice(mark)) };
}

/** The token of a Bearer header, or the password of a Basic one. */
export function tokenOf({ headers: { authorization = "" } }: IncomingMessage): string | undefined {
  const [, scheme, credentials = ""] = /^(bearer|basic) +(\S+)/i.exec(authorization) ?? [];
  if (scheme?.toLowerCase() !== "basic") return credentials || undefined;
  const pair = fromBase64(credentials);
  // From the last colon: the names of service accounts have colons, and tokens have none.
  return pair.slice(pair.lastIndexOf(":") + 1) || undefined;
}

export function cookieOf({ headers: { cookie = "" } }: IncomingMessage, name: string): string | undefined {
  return cookie
    .split(/;\s*/)
    .find((pair) => pair.startsWith(`${name}=`))
    ?.slice(name.length + 1);
}

/** Whether Node.js has handed over the request's connection, for another protocol. */
export function isUpgrade(request: IncomingMessage): boolean {
  return "upgrade" in request && request.upgrade === true;
}

/** Adds a Warning header, which `oc` and `kubectl` print. */
export function addWarning(response: ServerResponse, text: string): void {
  const header = `299 - ${JSON.stringify(text.slice(0, 1024).replace(/[^ -~]/g, "?"))}`;
  const earlier = [response.getHeader("warning") ?? []].flat().map(String);
  if (!response.headersSent && !earlier.includes(header)) response.setHeader("warning", [...earlier, header]);
}
