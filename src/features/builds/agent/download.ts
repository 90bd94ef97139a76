import { createWriteStream } from "node:fs";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { MINUTE } from "#core/support/duration";
import { Failure, unlessThrows } from "#core/support/errors";
import { limitBytes } from "#core/support/streams";

/** The bearer token for Berth's server, and the CA that verifies it. */
export interface ServerCredentials {
  token: string;
  ca: string;
}

interface SendOptions {
  login?: ServerCredentials;
  body?: object;
  signal?: AbortSignal;
}

const IDLE_TIMEOUT_MS = 6 * MINUTE;

/** A GET, or with a body, a POST of it as JSON. */
export function send(url: string, { login, body, signal }: SendOptions = {}): Promise<IncomingMessage> {
  const headers = {
    ...(login && { authorization: `Bearer ${login.token}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const options = { method: body ? "POST" : "GET", ca: login?.ca, headers, agent: false, signal };
  return new Promise((resolve, reject) => {
    const request = (url.startsWith("https:") ? https : http).request(url, options, resolve).on("error", reject);
    request.setTimeout(IDLE_TIMEOUT_MS, () => request.destroy(new Failure("the server has gone silent")));
    request.end(body && JSON.stringify(body));
  });
}

/** Saves the body of a reply that must be a 200. */
export async function save(reply: IncomingMessage, file: string, maxBytes: number): Promise<void> {
  if (reply.statusCode !== 200) {
    throw new Failure(`the server answered ${reply.statusCode}: ${errorMessageIn(await text(reply))}`);
  }
  const tooLarge = () => new Failure(`it is over ${maxBytes / 2 ** 20} MiB`);
  await pipeline(limitBytes(reply, maxBytes, tooLarge), createWriteStream(file));
}

export function errorMessageIn(body: string): string {
  return unlessThrows(() => String(JSON.parse(body).message)) ?? body.trim().slice(0, 200);
}
