import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { describeDuration, MINUTE, SECOND } from "#core/support/duration";
import { Failure, hasCode, messageOf } from "#core/support/errors";
import { backoff } from "#core/support/wait";
import { errorMessageIn, send } from "./download.ts";
import type { Workspace } from "./workspace.ts";

/** How long a build waits for Berth, each time that it is unavailable. */
export const OUTAGE_LIMIT_MS = 5 * MINUTE;
const PROBE_TIMEOUT_MS = 10 * SECOND;

/** Buildah's words for an answer of the registry that a repeat would not change. */
const REFUSED = /\b(denied|unauthorized|authentication required|(manifest|name) unknown)\b/i;

/** Berth gave no answer, or one that means "ask again". */
class Unavailable extends Failure {}

/** Calls a subresource of the pod's own Build, and reads the reply. After an outage both start again. */
export function callServer<T>(
  workspace: Workspace,
  subresource: string,
  body: object | undefined,
  read: (reply: IncomingMessage) => Promise<T>,
): Promise<T> {
  return untilAvailable(workspace, async () => {
    const reply = await request(workspace, `${workspace.job.order.url}/${subresource}`, { body });
    return read(reply).catch((error: unknown) => {
      throw hasCode(error, "ECONNRESET") ? new Unavailable("its reply was cut off") : error;
    });
  });
}

/** Gives the server's answer, or throws its refusal. */
export function askServer<T>(workspace: Workspace, subresource: string, question: object): Promise<T> {
  return callServer(workspace, subresource, question, async (reply) => {
    const body = await text(reply);
    if (reply.statusCode !== 201) throw new Failure(errorMessageIn(body));
    return JSON.parse(body);
  });
}

/** The status with which Berth answers a GET of this path. It throws if Berth is unavailable. */
export async function probe(workspace: Workspace, path: string): Promise<number | undefined> {
  const url = new URL(path, workspace.job.order.url).href;
  return (await request(workspace, url, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) })).resume().statusCode;
}

/** Runs a pull from Berth's registry or a push to it, and repeats one that an outage has failed. */
export async function despiteOutages<T>(workspace: Workspace, transfer: () => Promise<T>): Promise<T> {
  for (let isLastTry = false; ; ) {
    try {
      return await transfer();
    } catch (error) {
      const wasDown = await awaitRegistry(workspace);
      if (!wasDown && (isLastTry || REFUSED.test(messageOf(error)))) throw error;
      // A short outage may have ended before anyone looked.
      isLastTry = !wasDown;
      workspace.log.say("Trying again ...");
    }
  }
}

/** Returns whether it had to wait. */
async function awaitRegistry(workspace: Workspace): Promise<boolean> {
  let attempts = 0;
  await untilAvailable(workspace, async () => {
    attempts++;
    // The first checks the store, and the second that the cluster can say whose token this is.
    for (const path of ["/readyz", "/v2/"]) await probe(workspace, path);
  });
  return attempts > 1;
}

async function untilAvailable<T>({ log }: Workspace, work: () => Promise<T>): Promise<T> {
  const limit = describeDuration(OUTAGE_LIMIT_MS);
  let deadline: number | undefined;
  for (let attempt = 0; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      if (attempt === 0) log.say(`Waiting up to ${limit} for Berth: ${error.message}`);
      deadline ??= Date.now() + OUTAGE_LIMIT_MS;
      if (Date.now() >= deadline) throw new Failure(`Berth was unavailable for ${limit}: ${error.message}`);
      await pause(backoff(attempt, 100, 2 * SECOND));
    }
  }
}

async function request(
  workspace: Workspace,
  url: string,
  options: { body?: object; signal?: AbortSignal },
): Promise<IncomingMessage> {
  const reply = await send(url, { ...options, login: await workspace.login() }).catch((error: unknown) => {
    throw new Unavailable(options.signal?.aborted ? "it does not answer" : messageOf(error));
  });
  const { statusCode = 0 } = reply;
  if (statusCode < 500 && statusCode !== 429) return reply;
  throw new Unavailable(`it answered ${statusCode}: ${errorMessageIn(await text(reply).catch(() => ""))}`);
}
