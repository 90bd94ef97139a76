import type { IncomingMessage, ServerResponse } from "node:http";
import { StatusError } from "#core/kinds/status";
import type { Store } from "#core/store/store";
import { cookieOf } from "#core/support/http";
import { CONSOLE_CLIENT } from "#features/oauth/protocol";
import type { SignIns } from "#features/oauth/sign-in";
import { NO_FRONT_DOOR } from "#features/users/front-door";
import { revokeSignIn } from "#features/users/tokens";
import type { Authority, User } from "#runtime/auth/authority";
import { KEY_HEADER, type SignIn } from "./protocol.ts";
import { SealedTokens } from "./sealed-tokens.ts";
import { newSecret, seal } from "./sealing.ts";
import type { Upstream } from "./upstream.ts";

// A browser sends a cookie to every port of its host, where a neighbour may listen. So a session's secret has two
// halves: the cookie, which no script can read, and a key that only pages of the console's own origin have.

/** The user of a valid session, with the token for their API calls. */
export interface SignedInUser {
  user: User;
  token: string;
}

/** With this prefix, a browser takes the cookie from no other host and from no page without TLS. */
const SECURE_PREFIX = "__Host-";

export function consoleSessions(store: Store, authority: Authority, upstream: Upstream, signIns: SignIns | undefined) {
  const links = new SealedTokens(store, "link");
  const sessions = new SealedTokens(store, "session");

  async function tokenFor(request: IncomingMessage, proof: SignIn): Promise<string | undefined> {
    if ("link" in proof) return links.take(proof.link);
    if ("token" in proof) return proof.token;
    if (!signIns) throw new StatusError("Unauthorized", NO_FRONT_DOOR);
    if ("code" in proof) return signIns.redeem({ ...proof, client: CONSOLE_CLIENT });
    return signIns.withPassword(request, proof, signIns.tokenFor(CONSOLE_CLIENT));
  }

  /** A token that was made for the session ends with it. */
  async function drop(request: IncomingMessage): Promise<void> {
    const token = await sessions.take(secretOf(request));
    if (token) await revokeSignIn(store, token, CONSOLE_CLIENT);
  }

  /** Starts a session: sets its cookie, and returns its key. */
  async function begin(
    request: IncomingMessage,
    response: ServerResponse,
    proof: SignIn,
  ): Promise<{ user: User; key: string }> {
    const token = await tokenFor(request, proof);
    if (token === undefined)
      throw new StatusError("Unauthorized", "this link has been used or has expired; berth console makes a new one");
    const user = await authority.authenticate(token);
    if (!user) throw new StatusError("Unauthorized", "this token is not valid");
    await upstream.requireAccepted(token);
    await drop(request);
    const [cookie, key] = [newSecret(), newSecret()];
    await sessions.add(user.name, seal(token, `${cookie}.${key}`));
    setCookie(request, response, cookie);
    return { user, key };
  }

  async function visitorOf(request: IncomingMessage): Promise<SignedInUser> {
    const token = await sessions.read(secretOf(request));
    const user = token && (await authority.authenticate(token));
    if (user) return { user, token };
    if (token) await sessions.take(secretOf(request));
    throw new StatusError("Unauthorized", "you are not signed in");
  }

  async function end(request: IncomingMessage, response: ServerResponse): Promise<void> {
    await drop(request);
    setCookie(request, response, "");
  }

  return { begin, visitorOf, end };
}

/** The cookie's name has the port in it, so that two servers on one host do not sign each other's users out. */
function cookieName({ headers }: IncomingMessage): string {
  return `berth-console${/:(\d+)$/.exec(headers.host ?? "")?.[0].replace(":", "-") ?? ""}`;
}

function secretOf(request: IncomingMessage): string {
  const name = cookieName(request);
  return `${cookieOf(request, SECURE_PREFIX + name) ?? cookieOf(request, name)}.${request.headers[KEY_HEADER]}`;
}

function setCookie(request: IncomingMessage, response: ServerResponse, value: string): void {
  // Behind a proxy that ends TLS, only the origin says what the browser sees.
  const isSecure = !request.headers.origin?.startsWith("http:");
  const parts = [`${isSecure ? SECURE_PREFIX : ""}${cookieName(request)}=${value}`, "Path=/", "HttpOnly"];
  parts.push("SameSite=Strict", ...(isSecure ? ["Secure"] : []), ...(value ? [] : ["Max-Age=0"]));
  response.setHeader("set-cookie", parts.join("; "));
}
