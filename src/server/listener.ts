import { once } from "node:events";
import type { RequestListener } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import type { SecureContextOptions } from "node:tls";
import { MINUTE, SECOND } from "../support/duration.ts";
import { Failure, hasCode } from "../support/errors.ts";

/** An address, or a socket that the parent process opened. */
export type Endpoint = { host: string; port: number; orAnyPort?: boolean } | { fd: number };

const DRAIN_MS = 10 * SECOND;

/** The server's TLS sockets. Requests wait until it is told how to answer them. */
export class Listener {
  readonly #servers: Server[] = [];
  #tls: SecureContextOptions;
  #handler: Promise<RequestListener> | RequestListener;
  #setHandler: (handler: RequestListener) => void = () => undefined;

  constructor(tls: SecureContextOptions) {
    this.#tls = tls;
    this.#handler = new Promise((resolve) => {
      this.#setHandler = resolve;
    });
  }

  async listen(endpoint: Endpoint): Promise<AddressInfo> {
    const server = createServer(
      // The API server proves itself with a client certificate; everyone else brings a token.
      { ...this.#tls, requestCert: this.#tls.ca !== undefined, rejectUnauthorized: false, requestTimeout: 0 },
      (request, response) => {
        const handler = this.#handler;
        if (handler instanceof Promise) void handler.then((ready) => ready(request, response));
        else handler(request, response);
      },
    );
    // Longer than Go's clients keep an idle connection, so that they are the ones to close it.
    server.keepAliveTimeout = 2 * MINUTE;
    try {
      await once(server.listen(endpoint), "listening");
    } catch (error) {
      if (!hasCode(error, "EADDRINUSE") || "fd" in endpoint) throw error;
      if (endpoint.orAnyPort) return this.listen({ host: endpoint.host, port: 0 });
      throw new Failure(`port ${endpoint.port} of ${endpoint.host} is taken; choose another with --port`);
    }
    this.#servers.push(server);
    return server.address() as AddressInfo;
  }

  serve(handler: RequestListener): void {
    this.#setHandler(handler);
    this.#handler = handler;
  }

  /** Applies to new connections. */
  updateTls(change: SecureContextOptions): void {
    this.#tls = { ...this.#tls, ...change };
    for (const server of this.#servers) server.setSecureContext(this.#tls);
  }

  /** Takes no more connections, and gives the requests under way some time to finish. */
  async close(): Promise<void> {
    const each = (action: (server: Server) => void) => () => this.#servers.forEach(action);
    const closing = setInterval(
      each((server) => server.closeIdleConnections()),
      20,
    );
    const cutting = setTimeout(
      each((server) => server.closeAllConnections()),
      DRAIN_MS,
    );
    await Promise.all(this.#servers.map((server) => new Promise((resolve) => server.close(resolve))));
    clearInterval(closing);
    clearTimeout(cutting);
  }
}
