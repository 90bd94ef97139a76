import type { IncomingMessage, ServerResponse } from "node:http";
import { z } from "zod";
import { hasReason, StatusError } from "#core/kinds/status";
import { fromBase64 } from "#core/support/base64";
import { type Handler, sendJson, sendText, splitUrl } from "#core/support/http";
import { mediaTypeOf, readBytes, readSecretJson } from "#runtime/api/decode";
import { badRequest } from "#runtime/api/errors";
import type { Config } from "#runtime/config/config";
import {
  type AuthorizationRequest,
  CHALLENGING_CLIENT,
  FULL_SCOPE,
  parseAuthorizationRequest,
} from "./authorization-request.ts";
import { AUTHORIZE_PAGE, AUTHORIZE_PATH, METHODS_PATH, PROVIDER_PATH } from "./protocol.ts";
import { CALLBACK_PATH, providerFlow } from "./provider-flow.ts";
import { publicUrl } from "./public-url.ts";
import type { SignIns } from "./sign-in.ts";

const TOKEN_PATH = "/oauth/token";
const MAX_FORM_BYTES = 16 * 1024;
const HEADERS = { "cache-control": "no-store", "referrer-policy": "no-referrer", "x-content-type-options": "nosniff" };

export const passwordProofSchema = z.object({ user: z.string(), password: z.string() });

/** The OAuth server that `oc login` expects, by path. */
export function oauthEndpoints(signIns: SignIns, config: Config): [string, Handler][] {
  const originOf = (request: IncomingMessage) => publicUrl(request, config);
  const askedIn = (request: IncomingMessage) => parseAuthorizationRequest(splitUrl(request).query, originOf(request));
  const provider = providerFlow(signIns, originOf);

  const authorize: Handler = async (request, response) => {
    const asked = askedIn(request);
    if (asked.client === CHALLENGING_CLIENT) return challenge(signIns, asked, request, response);
    const methods = await signIns.methods();
    if (methods.provider && !methods.password) return provider.begin(request, response);
    response.writeHead(302, { location: `${AUTHORIZE_PAGE}?${splitUrl(request).query}` }).end();
  };

  const authorizeFromPage: Handler = async (request, response) => {
    const asked = askedIn(request);
    if (asked.client === CHALLENGING_CLIENT) throw badRequest("this client does not sign in through a browser");
    // No page of another origin can send this type.
    if (request.headers["content-type"] !== "application/json") throw badRequest("expected application/json");
    const proof = await readSecretJson(request, passwordProofSchema, "a user and a password");
    sendJson(response, 200, { location: await signIns.withPassword(request, proof, signIns.redirectFor(asked)) });
  };

  const byPath: Record<string, Record<string, Handler>> = {
    "/.well-known/oauth-authorization-server": {
      GET: async (request, response) => sendJson(response, 200, metadataOf(originOf(request))),
    },
    [AUTHORIZE_PATH]: { GET: authorize, POST: authorizeFromPage },
    [TOKEN_PATH]: { POST: (request, response) => exchangeCode(signIns, request, response) },
    // `oc login` sends here those who give no name.
    [`${TOKEN_PATH}/request`]: {
      GET: async (request, response) => sendText(response, 200, howToGetToken(originOf(request))),
    },
    [METHODS_PATH]: { GET: async (_request, response) => sendJson(response, 200, await signIns.methods()) },
    [PROVIDER_PATH]: { GET: provider.begin },
    [CALLBACK_PATH]: { GET: provider.finish },
  };
  return Object.entries(byPath).map(([path, handlers]) => [path, byMethod(handlers)]);
}

function byMethod(handlers: Record<string, Handler>): Handler {
  return async (request, response) => {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    const handler = handlers[request.method ?? ""];
    if (!handler) throw new StatusError("MethodNotAllowed", `${request.method} is not supported here`);
    await handler(request, response);
  };
}

function metadataOf(issuer: string): object {
  return {
    issuer,
    authorization_endpoint: issuer + AUTHORIZE_PATH,
    token_endpoint: issuer + TOKEN_PATH,
    scopes_supported: [FULL_SCOPE],
    response_types_supported: ["code", "token"],
    grant_types_supported: ["authorization_code", "implicit"],
    code_challenge_methods_supported: ["S256"],
  };
}

function howToGetToken(origin: string): string {
  const logins = [`oc login ${origin} --web`, `oc login ${origin} -u NAME`];
  return `Sign in with one of these, and "oc whoami -t" prints your token:\n\n${logins.join("\n")}`;
}

/** Takes a password in a Basic header. `oc` shows the text of a 401 that has no challenge, and of no other reply. */
async function challenge(
  signIns: SignIns,
  asked: AuthorizationRequest,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  // A browser must never be asked, since it would send the password again for any page that links here.
  if (!request.headers["x-csrf-token"]) return sendText(response, 401, "a password needs the header X-CSRF-Token");
  const [, encoded] = /^basic +(\S+)/i.exec(request.headers.authorization ?? "") ?? [];
  if (!encoded) return void response.writeHead(401, { "www-authenticate": 'Basic realm="berth"' }).end();
  const [user = "", ...rest] = fromBase64(encoded).split(":");
  try {
    const proof = { user, password: rest.join(":") };
    const location = await signIns.withPassword(request, proof, signIns.redirectFor(asked));
    response.writeHead(302, { location }).end();
  } catch (error) {
    if (!hasReason(error, "Unauthorized", "TooManyRequests")) throw error;
    if (error.details?.retryAfterSeconds) response.setHeader("retry-after", error.details.retryAfterSeconds);
    sendText(response, 401, error.message);
  }
}

async function exchangeCode(signIns: SignIns, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const refuse = (error: string, description: string) =>
    sendJson(response, 400, { error, error_description: description });
  if (mediaTypeOf(request) !== "application/x-www-form-urlencoded") return refuse("invalid_request", "expected a form");
  const form = new URLSearchParams((await readBytes(request, MAX_FORM_BYTES)).toString());
  if (form.get("grant_type") !== "authorization_code")
    return refuse("unsupported_grant_type", "the only grant is authorization_code");
  // No client has a secret, but `oc` names its own in a Basic header.
  const [named = ""] = fromBase64(request.headers.authorization?.replace(/^basic +/i, "") ?? "").split(":");
  const proof = {
    code: form.get("code") ?? "",
    client: form.get("client_id") ?? named,
    redirectUri: form.get("redirect_uri") ?? undefined,
    verifier: form.get("code_verifier") ?? undefined,
  };
  try {
    sendJson(response, 200, signIns.describe(await signIns.redeem(proof)));
  } catch (error) {
    if (!hasReason(error, "Unauthorized")) throw error;
    refuse("invalid_grant", error.message);
  }
}
