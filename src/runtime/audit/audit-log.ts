import type { IncomingMessage, ServerResponse } from "node:http";
import { isIP } from "node:net";
import { LRUCache } from "lru-cache";
import { ANONYMOUS_USER, type User } from "#runtime/auth/authority";
import { type AuditEvent, SignInAnnotation, type UserInfo } from "./event.ts";
import { isAudited } from "./policy.ts";
import { redact } from "./redact.ts";
import { type RequestInfo, requestInfo } from "./request-info.ts";
import type { AuditWriter } from "./writer.ts";

/** A sign-in that was accepted has its `user`. */
export interface SignIn {
  method: "password" | "openid" | "token" | "link";
  user?: User;
  /** Whom a refused one was for. Give only the name of a user who exists: any other may be a mistyped password. */
  claimed?: string;
}

/** What has become known of a request by the time that it is answered. */
export interface Outcome {
  user?: User;
  /** Of the object that it creates, which its path does not have. */
  name?: string;
  /** It was passed on, and so is recorded through `forwarded`. */
  isDelegated?: boolean;
}

export interface AuditOptions {
  /** The API groups that Berth serves. */
  ownGroups: string[];
  /** Only for the local cluster, whose API server's own events reach the log. */
  isFromApiServer?(request: IncomingMessage): boolean;
}

/** No status of HTTP's own says that the client went away first. */
const CLIENT_CLOSED = 499;

/** Records the requests that reach Berth. No method waits for the store. */
export class AuditLog {
  readonly writer: AuditWriter;
  readonly #options: AuditOptions;
  /** By audit ID. The API server passes a request for one of Berth's kinds on unread, so it never learns the name. */
  readonly #createdNames = new LRUCache<string, string>({ max: 10_000 });

  constructor(writer: AuditWriter, options: AuditOptions) {
    this.writer = writer;
    this.#options = options;
  }

  signIn(request: IncomingMessage, { method, user, claimed }: SignIn): void {
    const name = user?.name ?? claimed;
    const annotations = {
      [SignInAnnotation.decision]: user ? "allow" : "deny",
      [SignInAnnotation.method]: method,
      ...(name && { [SignInAnnotation.username]: name }),
    };
    this.writer.add(redact(eventOf(arrivalOf(request), { verb: "login", annotations }, user, user ? 200 : 401)));
  }

  /** For a request that Berth's own API answers. Call the result once it has. */
  served(request: IncomingMessage, response: ServerResponse): (outcome: Outcome) => void {
    const arrival = arrivalOf(request);
    return ({ user, name, isDelegated }) => {
      if (isDelegated) return;
      if (this.#options.isFromApiServer?.(request)) return this.#rememberName(arrival.auditID, name);
      const { verb, objectRef } = requestInfo(request.method ?? "", arrival.requestURI);
      const named = objectRef && { ...objectRef, name: objectRef.name || name };
      this.#record(eventOf(arrival, { verb, objectRef: named }, user, statusOf(response)));
    };
  }

  /** For a request to the registry. Call the result once it is answered. */
  described(request: IncomingMessage, response: ServerResponse): (user: User, info: RequestInfo) => void {
    const arrival = arrivalOf(request);
    return (user, info) => this.#record(eventOf(arrival, info, user, statusOf(response)));
  }

  /** For a request that Berth passes on to the API for a user. Call the result with its status; only the first counts. */
  forwarded(request: IncomingMessage, user: User, requestURI = request.url ?? ""): (code: number) => void {
    const { ownGroups, isFromApiServer } = this.#options;
    if (isFromApiServer) return () => undefined;
    const arrival = { ...arrivalOf(request), requestURI };
    const info = requestInfo(request.method ?? "", requestURI);
    // A request for one of Berth's kinds comes back, and is recorded then.
    let isRecorded = ownGroups.includes(info.objectRef?.apiGroup ?? "");
    return (code) => {
      if (!isRecorded) this.#record(eventOf(arrival, info, user, code));
      isRecorded = true;
    };
  }

  /** Adds to an event of the local cluster's API server the name of what Berth created for it. */
  withCreatedName(event: AuditEvent): AuditEvent {
    const { objectRef, auditID, verb } = event;
    const name = verb === "create" && this.#createdNames.get(auditID);
    return name && objectRef && !objectRef.name ? redact({ ...event, objectRef: { ...objectRef, name } }) : event;
  }

  #rememberName(auditID: string, name: string | undefined): void {
    // A client may send one ID twice, and no name is better than the wrong one.
    if (name) this.#createdNames.set(auditID.slice(0, 36), this.#createdNames.has(auditID) ? "" : name.slice(0, 256));
  }

  #record(event: AuditEvent): void {
    if (isAudited(event)) this.writer.add(redact(event));
  }
}

type Arrival = ReturnType<typeof arrivalOf>;

/** Read at once, since a socket that has closed no longer has an address. */
function arrivalOf({ headers, socket, url = "" }: IncomingMessage) {
  return { at: Date.now(), auditID: String(headers["audit-id"]), requestURI: url, headers, peer: socket.remoteAddress };
}

function eventOf(arrival: Arrival, info: RequestInfo, user: User | undefined, code: number): AuditEvent {
  const { at, auditID, requestURI, headers, peer = "" } = arrival;
  const addresses = [...String(headers["x-forwarded-for"]).split(","), peer].map((address) => address.trim());
  return {
    kind: "Event",
    apiVersion: "audit.k8s.io/v1",
    level: "Metadata",
    auditID,
    stage: code === 101 || info.verb === "watch" ? "ResponseStarted" : "ResponseComplete",
    requestURI,
    user: userInfo(user?.impersonator ?? user ?? ANONYMOUS_USER),
    impersonatedUser: user?.impersonator && userInfo(user),
    sourceIPs: addresses.filter((address) => isIP(address) && !address.includes("%")),
    userAgent: headers["user-agent"],
    responseStatus: { metadata: {}, code },
    requestReceivedTimestamp: microTime(at),
    stageTimestamp: microTime(Date.now()),
    ...info,
  };
}

function userInfo({ name, uid, groups }: User): UserInfo {
  return { username: name, uid, groups };
}

export function statusOf({ headersSent, statusCode }: ServerResponse): number {
  return headersSent ? statusCode : CLIENT_CLOSED;
}

/** Kubernetes' clients parse these times only with six decimals. */
function microTime(ms: number): string {
  return new Date(ms).toISOString().replace("Z", "000Z");
}
