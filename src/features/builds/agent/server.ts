import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { errorMessageIn, send } from "./download.ts";
import type { Workspace } from "./workspace.ts";

const RETRY_TIMEOUT_MS = 5 * MINUTE;
const RETRY_MS = 250;

/** Calls a subresource of the pod's own Build, and waits for a server that is restarting. */
export async function callServer(workspace: Workspace, subresource: string, body?: object): Promise<IncomingMessage> {
  const [url, login] = [`${workspace.job.order.url}/${subresource}`, await workspace.login()];
  for (const deadline = Date.now() + RETRY_TIMEOUT_MS; Date.now() < deadline; await pause(RETRY_MS)) {
    const reply = await send(url, login, body).catch(() => undefined);
    if (reply && reply.statusCode !== 503) return reply;
    reply?.resume();
  }
  return send(url, login, body);
}

/** Gives the server's answer, or throws its refusal. */
export async function askServer<T>(workspace: Workspace, subresource: string, question: object): Promise<T> {
  const reply = await callServer(workspace, subresource, question);
  const body = await text(reply);
  if (reply.statusCode !== 201) throw new Failure(errorMessageIn(body));
  return JSON.parse(body);
}
