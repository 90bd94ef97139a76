import type { IncomingMessage } from "node:http";
import { badRequest } from "#runtime/api/errors";
import type { Config } from "#runtime/config/config";

/** The server's origin as this caller sees it. Without TLS the server is behind a proxy that has it. */
export function publicUrl({ headers: { host = "" } }: IncomingMessage, { signIn }: Config): string {
  const url = signIn.url ?? `https://${host}`;
  if (!/^https:\/\/[\w.:[\]-]+\/?$/.test(url) || !URL.canParse(url)) throw badRequest("the Host header is not valid");
  return new URL(url).origin;
}
