import type { IncomingMessage } from "node:http";
import { z } from "zod";
import { StatusError } from "#core/kinds/status";
import { unlessThrows } from "#core/support/errors";
import { cookieOf, type Handler, sendText, splitUrl } from "#core/support/http";
import { badRequest } from "#runtime/api/errors";
import {
  type AuthorizationRequest,
  CHALLENGING_CLIENT,
  parseAuthorizationRequest,
  redirectWith,
} from "./authorization-request.ts";
import type { Provider } from "./provider.ts";
import type { SignIns } from "./sign-in.ts";

// A browser's way to the identity provider and back. What must last that long is in a cookie, so that any replica can
// finish it and a stranger can make the server store nothing. The cookie is checked again like any other input.

export const CALLBACK_PATH = "/oauth/callback";
const COOKIE = "__Host-berth-sign-in";
const PATIENCE_SECONDS = 900;

const secret = z.string().min(1);
const pendingSchema = z.object({ query: z.string(), state: secret, nonce: secret, verifier: secret });

export function providerFlow(
  signIns: SignIns,
  originOf: (request: IncomingMessage) => string,
): Record<"begin" | "finish", Handler> {
  function requireProvider(): Provider {
    if (!signIns.provider) throw new StatusError("NotFound", "this server has no identity provider");
    return signIns.provider;
  }

  return {
    async begin(request, response) {
      const [provider, origin, { query }] = [requireProvider(), originOf(request), splitUrl(request)];
      const asked = browserRequest(query, origin);
      try {
        const { url, checks } = await provider.begin(origin + CALLBACK_PATH);
        const pending = Buffer.from(JSON.stringify({ ...checks, query: String(query) })).toString("base64url");
        response.writeHead(302, { location: url, "set-cookie": cookie(pending, PATIENCE_SECONDS) }).end();
      } catch (error) {
        response.writeHead(302, { location: refusalFor(asked, error) }).end();
      }
    },

    async finish(request, response) {
      const [provider, origin, { query }] = [requireProvider(), originOf(request), splitUrl(request)];
      const text = Buffer.from(cookieOf(request, COOKIE) ?? "", "base64url").toString();
      const pending = unlessThrows(() => pendingSchema.parse(JSON.parse(text)));
      if (!pending || pending.state !== query.get("state"))
        return sendText(response, 400, "This sign-in took too long, or was not the last that this browser began.");
      const asked = browserRequest(new URLSearchParams(pending.query), origin);
      const answer = provider.finish(new URL(`${origin}${CALLBACK_PATH}?${query}`), pending);
      const location = await signIns
        .withProvider(request, answer, signIns.redirectFor(asked))
        .catch((error: unknown) => refusalFor(asked, error));
      response.writeHead(302, { location, "set-cookie": cookie("", 0) }).end();
    },
  };
}

function browserRequest(query: URLSearchParams, origin: string): AuthorizationRequest {
  const asked = parseAuthorizationRequest(query, origin);
  if (asked.client === CHALLENGING_CLIENT) throw badRequest("this client signs in only with a password");
  return asked;
}

/** The client is told, so that `oc` does not wait for ever. */
function refusalFor(asked: AuthorizationRequest, error: unknown): string {
  if (!(error instanceof StatusError)) throw error;
  const code = error.reason === "Forbidden" ? "access_denied" : "temporarily_unavailable";
  return redirectWith(asked, { error: code, error_description: error.message });
}

function cookie(value: string, seconds: number): string {
  return `${COOKIE}=${value}; Path=/; Max-Age=${seconds}; Secure; HttpOnly; SameSite=Lax`;
}
