import { createWriteStream } from "node:fs";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { limitBytes } from "#core/support/streams";

/** How to talk to Berth's own server. */
export interface Login {
  token: string;
  ca: string;
}

const MAX_SILENCE_MS = 6 * MINUTE;

/** A GET, or with a body, a POST of it as JSON. */
export function send(url: string, login?: Login, body?: object): Promise<IncomingMessage> {
  const headers = {
    ...(login && { authorization: `Bearer ${login.token}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const options = { method: body ? "POST" : "GET", ca: login?.ca, headers, agent: false };
  return new Promise((resolve, reject) => {
    const request = (url.startsWith("https:") ? https : http).request(url, options, resolve).on("error", reject);
    request.setTimeout(MAX_SILENCE_MS, () => request.destroy(new Failure("the server has gone silent")));
    request.end(body && JSON.stringify(body));
  });
}

/** Saves the body of a reply that must be a 200. */
export async function save(reply: IncomingMessage, file: string, maxBytes: number): Promise<void> {
  if (reply.statusCode !== 200) {
    throw new Failure(`the server answered ${reply.statusCode}: ${explanationIn(await text(reply))}`);
  }
  const tooLarge = () => new Failure(`it is over ${maxBytes / 2 ** 20} MiB`);
  await pipeline(limitBytes(reply, maxBytes, tooLarge), createWriteStream(file));
}

export function explanationIn(body: string): string {
  try {
    return String(JSON.parse(body).message);
  } catch {
    return body.trim().slice(0, 200);
  }
}
