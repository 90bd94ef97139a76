import { badRequest } from "#runtime/api/errors";
import { CONSOLE_CALLBACK, CONSOLE_CLIENT } from "./protocol.ts";

/** `oc login` with a password. It reads the redirect, and does not follow it. */
export const CHALLENGING_CLIENT = "openshift-challenging-client";
/** `oc login --web`, which listens on a loopback port of its own choice. */
export const CLI_CLIENT = "openshift-cli-client";
export const FULL_SCOPE = "user:full";

/** A client's valid request for a code, or for a token in the redirect's fragment. */
export interface AuthorizationRequest {
  client: string;
  redirectUri: string;
  responseType: "code" | "token";
  state?: string;
  /** PKCE's S256 challenge. */
  challenge?: string;
}

const LOOPBACK_CALLBACK = /^http:\/\/(127\.0\.0\.1|\[::1\])(:\d{1,5})?\/callback$/;
const MAX_STATE = 512;

/** Throws for a request that is not valid, so that nobody is redirected on its word. `origin` is the server's. */
export function parseAuthorizationRequest(query: URLSearchParams, origin: string): AuthorizationRequest {
  const get = (name: string) => {
    if (query.getAll(name).length > 1) throw badRequest(`${name} is given twice`);
    return query.get(name) || undefined;
  };
  const [client = "", responseType, state] = [get("client_id"), get("response_type"), get("state")];
  const redirectUri = redirectUriOf(client, get("redirect_uri"), origin);
  const inBrowser = client !== CHALLENGING_CLIENT;
  if (responseType !== "code" && (inBrowser || responseType !== "token"))
    throw badRequest("response_type must be code");
  if ((get("scope") ?? FULL_SCOPE) !== FULL_SCOPE) throw badRequest(`the only scope is ${FULL_SCOPE}`);
  if (state && state.length > MAX_STATE) throw badRequest(`state may have ${MAX_STATE} characters at most`);
  const challenge = get("code_challenge");
  if ((challenge || inBrowser) && !(/^[\w-]{43}$/.test(challenge ?? "") && get("code_challenge_method") === "S256"))
    throw badRequest("the request needs a code_challenge, with the code_challenge_method S256");
  return { client, redirectUri, responseType, state, challenge };
}

function redirectUriOf(client: string, given: string | undefined, origin: string): string {
  const foreign = () => badRequest("redirect_uri is not that of this client");
  if (client === CLI_CLIENT) {
    if (given && LOOPBACK_CALLBACK.test(given) && URL.canParse(given)) return given;
    throw foreign();
  }
  if (client !== CHALLENGING_CLIENT && client !== CONSOLE_CLIENT) throw badRequest("client_id names no client");
  const own = origin + (client === CONSOLE_CLIENT ? CONSOLE_CALLBACK : "/oauth/token/implicit");
  if (given && given !== own) throw foreign();
  return own;
}

/** The client's address, with the answer to its request. */
export function redirectWith({ redirectUri, responseType, state }: AuthorizationRequest, answer: object): string {
  const parameters = new URLSearchParams({ ...answer, ...(state && { state }) });
  return `${redirectUri}${responseType === "token" ? "#" : "?"}${parameters}`;
}
