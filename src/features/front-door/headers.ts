import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";

// Which headers cross the front door.

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings)$/;
/** What says who a caller is, or which audit event is theirs. The cookie is the console's, and could reach a pod. */
const NOT_FORWARDED =
  /^(authorization|impersonate-.*|x-remote-.*|x-real-ip|x-forwarded-.*|audit-id|cookie|host|expect)$/;

/** A pod can answer through its proxy path. Its page must get neither the console's origin nor a say over this host. */
const NOT_RETURNED = /^(set-cookie|content-security-policy|clear-site-data|strict-transport-security|alt-svc)$/;
const SANDBOX = { "content-security-policy": "sandbox", "x-content-type-options": "nosniff" };

/** The headers of a request that go on to the API server. None of them names a user. */
export function requestHeaders(request: IncomingMessage): OutgoingHttpHeaders {
  const headers = without(request, NOT_FORWARDED);
  // Node.js would send the body of a GET or a DELETE with no framing, and so as the next request.
  if ("transfer-encoding" in request.headers) headers["transfer-encoding"] = "chunked";
  if (request.socket.remoteAddress) headers["x-forwarded-for"] = request.socket.remoteAddress;
  return headers;
}

/** Bytes that no header announces would be read as the next request. */
export function declaresBody({ headers }: IncomingMessage): boolean {
  return "content-length" in headers || "transfer-encoding" in headers;
}

/** The credentials of a request, for an API server that will judge them by itself. */
export function ownCredentials({ headersDistinct }: IncomingMessage, token: string): OutgoingHttpHeaders {
  const impersonation = Object.entries(headersDistinct).filter(([name]) => name.startsWith("impersonate-"));
  return { ...Object.fromEntries(impersonation), authorization: `Bearer ${token}` };
}

export function replyHeaders(reply: IncomingMessage): OutgoingHttpHeaders {
  return { ...without(reply, NOT_RETURNED), ...SANDBOX };
}

function without({ headersDistinct }: IncomingMessage, unwanted: RegExp): OutgoingHttpHeaders {
  const kept = Object.entries(headersDistinct).filter(([name]) => !HOP_BY_HOP.test(name) && !unwanted.test(name));
  return Object.fromEntries(kept);
}
