import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { unescape as unescapeKey } from "node:querystring";
import { TLSSocket } from "node:tls";
import type { ConfigMap } from "kubernetes-types/core/v1.js";
import type { User } from "./authority.ts";

/** The ConfigMap in which a cluster says how to recognize its API server. */
export const FRONT_PROXY_CONFIG = { namespace: "kube-system", name: "extension-apiserver-authentication" };

/** How to recognize the API server that proxies a request, and which headers name the user. */
export interface FrontProxy {
  /** The listener must trust this authority, and no other, for client certificates. */
  ca: string;
  allowedNames: string[];
  userHeaders: string[];
  uidHeaders: string[];
  groupHeaders: string[];
  extraPrefixes: string[];
}

export function parseFrontProxy({ data = {} }: ConfigMap): FrontProxy | undefined {
  const ca = data["requestheader-client-ca-file"];
  const list = (key: string): string[] => JSON.parse(data[`requestheader-${key}`] ?? "[]") ?? [];
  const headers = (key: string) => list(key).map((name) => name.toLowerCase());
  if (!ca) return undefined;
  return {
    ca,
    allowedNames: list("allowed-names"),
    userHeaders: headers("username-headers"),
    uidHeaders: headers("uid-headers"),
    groupHeaders: headers("group-headers"),
    extraPrefixes: headers("extra-headers-prefix"),
  };
}

const verifiedClients = new WeakMap<Socket, string>();

/** The common name in the client's certificate, if it showed one that the listener trusts. */
function verifiedClient(socket: Socket): string | undefined {
  if (!(socket instanceof TLSSocket) || !socket.authorized) return undefined;
  if (!verifiedClients.has(socket)) {
    // Node.js calls any resumed TLS 1.3 session authorized, even one that began with no certificate.
    const { subject, raw } = socket.getPeerCertificate() ?? {};
    if (raw) verifiedClients.set(socket, String(subject?.CN ?? ""));
  }
  return verifiedClients.get(socket);
}

/** The user that the API server forwards a request for. From any other client, the headers mean nothing. */
export function forwardedUser(request: IncomingMessage, proxy: FrontProxy): User | undefined {
  const client = verifiedClient(request.socket);
  if (client === undefined || (proxy.allowedNames.length > 0 && !proxy.allowedNames.includes(client))) return undefined;
  return userInHeaders(request, proxy);
}

/** The user that these headers name. It says nothing of whether they may be believed. */
export function userInHeaders(
  { headersDistinct }: IncomingMessage,
  named: Omit<FrontProxy, "ca" | "allowedNames">,
): User | undefined {
  // Node.js reads header bytes as Latin-1; Kubernetes writes UTF-8.
  const values = (names: string[]) =>
    names.flatMap((name) => headersDistinct[name] ?? []).map((value) => Buffer.from(value, "latin1").toString());
  const [name] = values(named.userHeaders);
  if (!name) return undefined;
  const extra = Object.keys(headersDistinct).flatMap((header) => {
    const prefix = named.extraPrefixes.find((candidate) => header.startsWith(candidate));
    return prefix ? [[unescapeKey(header.slice(prefix.length)), values([header])]] : [];
  });
  return {
    name,
    uid: values(named.uidHeaders)[0],
    groups: values(named.groupHeaders),
    extra: Object.fromEntries(extra),
  };
}
