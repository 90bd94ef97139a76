import type { Dispatcher } from "undici";
import { KubeClient, type RequestOptions } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import { isJsonObject } from "#core/support/json";

/** A client for a server that the user named, which may be anything. It refuses an answer that is not an API object. */
export class CheckedClient extends KubeClient {
  override async request<T>(method: Dispatcher.HttpMethod, path: string, options: RequestOptions = {}): Promise<T> {
    const refusal = (what: string) =>
      new Failure(`${this.server} answers with ${what}: it is not the API of Berth or of a cluster`);
    const reply = await super.request<T>(method, path, options).catch((error: unknown) => {
      throw error instanceof SyntaxError ? refusal("broken JSON") : error;
    });
    const expectsObject = /^\/apis?\//.test(path) && options.accept === undefined;
    if (expectsObject && !isApiObject(reply)) throw refusal("something other than an API object");
    return reply;
  }
}

function isApiObject(reply: unknown): boolean {
  return isJsonObject(reply) && typeof reply.kind === "string" && /^[A-Z]\w*$/.test(reply.kind);
}
