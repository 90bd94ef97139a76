import { once } from "node:events";
import {
  createServer as createPlainServer,
  type IncomingMessage,
  type RequestListener,
  type Server,
  ServerResponse,
} from "node:http";
import { createServer as createTlsServer, Server as TlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { createSecureContext, DEFAULT_CIPHERS, type SecureContext, type SecureContextOptions } from "node:tls";
import { MINUTE, SECOND } from "#core/support/duration";
import { Failure, hasCode } from "#core/support/errors";
import { sendText } from "#core/support/http";
import type { Certificate } from "#runtime/config/certificates";

/** An address, or a socket that the parent process opened. */
export type ListenAddress = { host: string; port: number; orAnyPort?: boolean } | { fd: number };

export interface Tls extends Certificate {
  /** The authority of the one client that proves itself with a certificate: the API server. */
  ca?: string;
  /** Served instead to the clients that it suits, by the name that they ask for, if any. */
  preferred?: Certificate & { suits(serverName: string | undefined): boolean };
}

export const LIMITS = {
  connections: 10_000,
  /** For the TLS handshake, and again for a request's headers. A Go client may keep a new connection idle, too. */
  greetingMs: 2 * MINUTE,
  /** Longer than Go's clients keep an idle connection, so that they are the ones to close it. */
  idleMs: 2 * MINUTE,
  drainMs: 10 * SECOND,
};

/** Node.js would choose AES-256, which costs both ends more for each byte of a layer. */
const ciphers = `TLS_AES_128_GCM_SHA256:${DEFAULT_CIPHERS}`;

/** The server's sockets. Requests wait until it is told how to answer them. */
export class HttpListener {
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  readonly #limits: typeof LIMITS;
  #tls: Tls | undefined;
  #contextFor: (serverName: string) => SecureContext | undefined = () => undefined;
  #handler: Promise<RequestListener> | RequestListener;
  #setHandler: (handler: RequestListener) => void = () => undefined;

  /** With no `tls`, it speaks plain HTTP. */
  constructor(tls: Tls | undefined, limits = LIMITS) {
    this.#tls = tls;
    this.#limits = limits;
    this.#handler = new Promise((resolve) => {
      this.#setHandler = resolve;
    });
    this.updateTls({});
  }

  async listen(endpoint: ListenAddress): Promise<AddressInfo> {
    const server = this.#createServer();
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

  /** Without `upgrades`, a request to change the protocol is answered as if it did not ask. */
  serve(handler: RequestListener, { upgrades = false } = {}): void {
    this.#setHandler(handler);
    this.#handler = handler;
    for (const server of upgrades ? this.#servers : []) server.on("upgrade", upgradeListener(handler));
  }

  /** Applies to new connections. */
  updateTls(change: Partial<Tls>): void {
    if (!this.#tls) return;
    const tls = { ...this.#tls, ...change };
    const { preferred, ca } = tls;
    if (preferred) {
      const [own, other] = [tls, preferred].map(({ cert, key }) => createSecureContext({ cert, key, ca, ciphers }));
      this.#contextFor = (serverName) => (preferred.suits(serverName) ? other : own);
    }
    this.#tls = tls;
    for (const server of this.#servers) if (server instanceof TlsServer) server.setSecureContext(withoutName(tls));
  }

  /** Takes no more connections, and gives the requests under way some time to finish. */
  async close(): Promise<void> {
    const deadline = performance.now() + this.#limits.drainMs;
    const closing = setInterval(() => {
      for (const server of this.#servers) server.closeIdleConnections();
      // Node.js does not count a connection as idle until it has carried a request.
      for (const socket of this.#sockets) if (socket.bytesRead === 0 || performance.now() > deadline) socket.destroy();
    }, 20);
    await Promise.all(this.#servers.map((server) => new Promise((resolve) => server.close(resolve))));
    clearInterval(closing);
  }

  #createServer(): Server {
    const { connections, greetingMs, idleMs } = this.#limits;
    // An upload or a watch may take any time.
    const http = {
      requestTimeout: 0,
      headersTimeout: greetingMs,
      connectionsCheckingInterval: greetingMs / 2,
      keepAliveTimeout: idleMs,
    };
    const server = this.#tls
      ? createTlsServer({
          ...http,
          ...withoutName(this.#tls),
          SNICallback: (serverName, done) => done(null, this.#contextFor(serverName)),
          handshakeTimeout: greetingMs,
          requestCert: this.#tls.ca !== undefined,
          rejectUnauthorized: false,
        })
      : createPlainServer(http);
    server.maxConnections = connections;
    // Node.js would hide the headers after the 1,000th, and still obey a Content-Length among them. Their size is limited.
    server.maxHeadersCount = 0;
    server.on("request", (request, response) => {
      keepParsing(request.socket);
      if (!response.socket) closeWithConnection(response);
      const handler = this.#handler;
      if (handler instanceof Promise) void handler.then((ready) => ready(request, response));
      else handler(request, response);
    });
    for (const event of ["connection", "secureConnection"]) {
      server.on(event, (socket: Socket) => this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket))));
    }
    return server;
  }
}

/**
 * A quick client's next request can come before Node.js 20 has heard that a large answer was sent. It then pauses its
 * parser, which TLS still feeds, and drops the connection with HPE_PAUSED. This event lifts the pause, unless further
 * answers are piling up.
 */
function keepParsing(socket: Socket): void {
  if (socket.writableNeedDrain) socket.emit("drain");
}

/** Gives an upgrade to `handler` like any request. Unless that takes over the socket, it closes after the answer. */
function upgradeListener(handler: RequestListener) {
  return (request: IncomingMessage, socket: Socket, head: Buffer) => {
    socket
      .on("error", () => socket.destroy())
      .setTimeout(0)
      .setKeepAlive(true, MINUTE);
    // Only a client that has sent this behind an unanswered request can have a response under way.
    if ("_httpMessage" in socket && socket._httpMessage) return void socket.destroy();
    socket.unshift(head);
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    response.on("finish", () => socket.destroySoon());
    socket.on("drain", () => response.emit("drain")).on("end", () => response.statusCode === 101 || socket.destroy());
    // Node.js does not read the body of such a request, so it would seem to have none.
    const hasBody = Number(request.headers["content-length"]) > 0 || "transfer-encoding" in request.headers;
    if (hasBody) sendText(response, 400, "a request to upgrade cannot have a body");
    else handler(request, response);
  };
}

/** Node.js never closes a response that waits behind another, so its handler would never learn that the client left. */
function closeWithConnection(response: ServerResponse): void {
  const { socket } = response.req;
  const close = () => response.destroy().emit("close");
  socket.setMaxListeners(0).once("close", close);
  response.once("socket", () => socket.off("close", close));
}

/** What a client gets that asks for no name, as one does that connects to an address. */
function withoutName(tls: Tls): SecureContextOptions {
  const { cert, key } = tls.preferred?.suits(undefined) ? tls.preferred : tls;
  return { cert, key, ca: tls.ca, ciphers, honorCipherOrder: true };
}
