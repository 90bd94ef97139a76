import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { explanationIn, send } from "./download.ts";
import type { Workshop } from "./workshop.ts";

const PATIENCE_MS = 5 * MINUTE;
const RETRY_MS = 250;

/** Calls a subresource of the pod's own Build, and waits for a server that is restarting. */
export async function callServer(shop: Workshop, subresource: string, body?: object): Promise<IncomingMessage> {
  const [url, login] = [`${shop.job.order.url}/${subresource}`, await shop.login()];
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await pause(RETRY_MS)) {
    const reply = await send(url, login, body).catch(() => undefined);
    if (reply && reply.statusCode !== 503) return reply;
    reply?.resume();
  }
  return send(url, login, body);
}

/** Gives the server's answer, or throws its refusal. */
export async function askServer<T>(shop: Workshop, subresource: string, question: object): Promise<T> {
  const reply = await callServer(shop, subresource, question);
  const body = await text(reply);
  if (reply.statusCode !== 201) throw new Failure(explanationIn(body));
  return JSON.parse(body);
}
