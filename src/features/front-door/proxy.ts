import type { ClientRequest, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { Agent, type RequestOptions, request as send } from "node:https";
import type { Duplex } from "node:stream";
import { createSecureContext } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { StatusError } from "#core/kinds/status";
import type { Credential } from "#core/kube/credentials";
import type { Connection } from "#core/kube/kubeconfig";
import { MINUTE } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { isUpgrade, tokenOf } from "#core/support/http";
import { impersonating } from "#features/users/impersonation";
import { isUserToken } from "#features/users/tokens";
import { type AuditLog, statusOf } from "#runtime/audit/audit-log";
import { withCaller } from "#runtime/audit/event";
import type { User } from "#runtime/auth/authority";
import { declaresBody, ownCredentials, replyHeaders, requestHeaders } from "./headers.ts";

/** Shorter than the API server keeps an idle connection, so that no request meets one that is closing. */
const IDLE_MS = MINUTE;

/** Passes requests on to the cluster's API server, with their callers' rights and never with the server's. */
export class ApiProxy {
  readonly #connection: Connection;
  readonly #audit: AuditLog;
  readonly #target: RequestOptions;
  /** Has the server's client certificate, so every request on it must impersonate. */
  readonly #asServer: Agent;
  readonly #asNobody: Agent;

  constructor(connection: Connection, audit: AuditLog, signal: AbortSignal) {
    const { hostname, port } = urlToHttpOptions(new URL(connection.server));
    this.#connection = connection;
    this.#audit = audit;
    this.#target = { hostname, port };
    this.#asServer = agentFor(connection, connection, signal);
    this.#asNobody = agentFor(connection, {}, signal);
  }

  /** Resolves when the exchange is over, which after an upgrade is when either side hangs up. */
  async forward(request: IncomingMessage, response: ServerResponse, user: User, body?: Buffer): Promise<void> {
    const { agent, credentials } = await this.#identify(request, user);
    if (request.socket.destroyed) return;
    const record = this.#audit.forwarded(request, user);
    const upgrade = isUpgrade(request) && { connection: "Upgrade", upgrade: request.headers.upgrade };
    const headers = { ...requestHeaders(request), ...upgrade, ...credentials };
    const outgoing = send({ ...this.#target, agent, method: request.method, path: request.url, headers });
    // The two connections are joined only after the API server has agreed. Until then it would read what the client
    // sends as further requests, under the server's certificate.
    if (upgrade)
      outgoing
        .on("upgrade", (reply, socket, head) => join(response, reply, socket, head))
        .on("upgrade", () => record(101))
        // If a pod answers 101 and names no protocol, the connection leads to that pod, and Node.js would reuse it.
        .on("response", () => {
          outgoing.shouldKeepAlive = false;
        });
    outgoing.on("response", ({ statusCode = 502 }) => record(statusCode));
    if (body || upgrade || !declaresBody(request)) outgoing.end(body);
    else request.pipe(outgoing);
    await relay(outgoing, request, response).catch((error: StatusError) => {
      record(error.code);
      throw error;
    });
    record(statusOf(response));
  }

  /** The cluster knows its own tokens. For one of Berth's, the server acts as its user. */
  async #identify(request: IncomingMessage, user: User): Promise<{ agent: Agent; credentials: OutgoingHttpHeaders }> {
    const token = tokenOf(request) ?? "";
    if (!isUserToken(token)) return { agent: this.#asNobody, credentials: ownCredentials(request, token) };
    const own = (await this.#connection.renewed?.current()) ?? this.#connection;
    const all = Object.entries({
      ...impersonating(withCaller(user)),
      authorization: own.token && `Bearer ${own.token}`,
    });
    return { agent: this.#asServer, credentials: Object.fromEntries(all.filter(([, value]) => value)) };
  }
}

function agentFor({ ca, serverName, insecure }: Connection, { cert, key }: Credential, signal: AbortSignal): Agent {
  const tls = { secureContext: createSecureContext({ ca, cert, key }), servername: serverName };
  const agent = new Agent({ ...tls, rejectUnauthorized: !insecure, keepAlive: true, timeout: IDLE_MS });
  signal.addEventListener("abort", () => agent.destroy());
  return agent;
}

function relay(outgoing: ClientRequest, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { socket } = request;
  return new Promise((resolve, reject) => {
    let isAnswered = false;
    outgoing.on("response", (reply) => {
      isAnswered = true;
      response.writeHead(reply.statusCode ?? 502, replyHeaders(reply));
      // A watch may have nothing to say for a long time.
      if (reply.readableLength === 0 && !("content-length" in reply.headers)) response.flushHeaders();
      reply.on("error", () => response.destroy()).pipe(response);
    });
    outgoing.on("error", (error) => {
      if (isAnswered) return;
      reject(new StatusError("ServiceUnavailable", `cannot reach the cluster's API server: ${messageOf(error)}`));
    });
    // A response that waits behind another on its connection is not told when that connection closes.
    function end(): void {
      socket.off("close", end);
      if (!response.writableFinished || !outgoing.writableEnded) outgoing.destroy();
      // The API server may refuse a body before it has all of it, and the client's next request is behind the rest.
      request.unpipe().resume();
      resolve();
    }
    response.once("close", end);
    socket.once("close", end);
  });
}

function join(response: ServerResponse, reply: IncomingMessage, upstream: Duplex, head: Buffer): void {
  const client = response.req.socket;
  upstream.on("error", () => client.destroy()).on("close", () => client.destroySoon());
  if (client.destroyed) return void upstream.destroy();
  client.on("close", () => upstream.destroy());
  response.writeHead(101, { ...replyHeaders(reply), connection: "Upgrade", upgrade: reply.headers.upgrade });
  response.flushHeaders();
  client.write(head);
  upstream.pipe(client).pipe(upstream);
}
