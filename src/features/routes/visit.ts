import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { text } from "node:stream/consumers";
import type { RouterAddresses } from "#runtime/config/router";

/** The router's whole response to one request. */
export interface RouterResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** Requests a URL from the router, whatever its host name resolves to. */
export async function visit(
  router: RouterAddresses,
  url: string,
  options: RequestOptions = {},
): Promise<RouterResponse> {
  const { protocol, host, hostname, pathname, search } = new URL(url);
  const [request, address] = protocol === "https:" ? [secureRequest, router.https] : [plainRequest, router.http];
  const sent = request(`${protocol}//${address}${pathname}${search}`, {
    agent: false,
    servername: hostname,
    signal: AbortSignal.timeout(10_000),
    ...options,
    headers: { host, ...options.headers },
  });
  const [response] = (await once(sent.end(), "response")) as [IncomingMessage];
  // A fault from here on shows in the body.
  sent.on("error", () => undefined);
  return { status: response.statusCode ?? 0, headers: response.headers, body: await text(response) };
}

/** The URL that a browser on the router's machine uses for a host. */
export function urlOf(router: RouterAddresses, host: string, scheme: keyof RouterAddresses = "http"): string {
  return `${scheme}://${host}:${router[scheme].split(":").at(-1)}/`;
}
