import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { Agent, type Dispatcher, ProxyAgent, request as send } from "undici";
import { hasReason, StatusError } from "#core/kinds/status";
import { KubeClient } from "#core/kube/client";
import type { Address } from "#core/kube/kubeconfig";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { badRequest } from "#runtime/api/errors";

const API_PATH = /^\/apis?\/[^#]*$/;
const PARENT_SEGMENT = /(^|[/\\])(\.|%2e){2}([/\\?]|$)/i;

export function requireApiPath(path: string): void {
  if (!API_PATH.test(path) || PARENT_SEGMENT.test(path)) throw badRequest("that is not a path of the API");
}

/** The API that `oc` would call: the cluster's, or alone the server's own. It has no credentials but its caller's. */
export class Upstream {
  readonly #address: Address;
  readonly #agent: Dispatcher;

  constructor(address: Address, signal: AbortSignal) {
    const { serverName: servername, ca, insecure, proxy } = address;
    const tls = { servername, ca, rejectUnauthorized: !insecure };
    this.#address = address;
    this.#agent = proxy ? new ProxyAgent({ uri: proxy, requestTls: tls }) : new Agent({ connect: tls });
    signal.addEventListener("abort", () => void this.#agent.destroy());
  }

  /** A client that acts with this token. The caller must close it. */
  clientFor(token: string): KubeClient {
    return new KubeClient({ ...this.#address, token });
  }

  /** Throws if the cluster rejects the token, as one with no token webhook does for Berth's own users. */
  async requireAccepted(token: string): Promise<void> {
    const client = this.clientFor(token);
    // Any other failure will show on the pages, which also say what is down.
    const answer = await client.request("GET", "/api", { timeoutMs: 10 * SECOND }).catch((error: unknown) => error);
    await client.close();
    if (hasReason(answer, "Unauthorized"))
      throw new StatusError("Unauthorized", "the cluster does not take this token; sign in with one that oc takes");
  }

  /** Passes a call on, with no header of the browser's that could say who makes it. */
  async forward(
    { path, body, token, signal }: { path: string; body: Buffer; token: string; signal: AbortSignal },
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<void> {
    requireApiPath(path);
    const { accept, "content-type": type } = request.headers;
    const reply = await send(this.#address.server + path, {
      method: request.method as Dispatcher.HttpMethod,
      headers: { accept, "content-type": type, authorization: `Bearer ${token}`, "user-agent": "berth-console" },
      body,
      signal,
      dispatcher: this.#agent,
    }).catch((error: unknown) => {
      throw new StatusError("ServiceUnavailable", `cannot reach the API: ${messageOf(error)}`);
    });
    // A pod's proxy could answer with a page, which must never be one of this origin.
    const isJson = String(reply.headers["content-type"]).startsWith("application/json");
    response.writeHead(reply.statusCode, { "content-type": isJson ? "application/json" : "text/plain; charset=utf-8" });
    await pipeline(reply.body, response).catch(() => response.destroy());
  }
}
