import { createHash } from "node:crypto";
import type { Response } from "undici";
import { toBase64 } from "#core/support/base64";
import type { TestServer } from "#server/testing/test-server";
import { CHALLENGING_CLIENT } from "../authorization-request.ts";

export const VERIFIER = "v".repeat(43);
export const PKCE = {
  code_challenge: createHash("sha256").update(VERIFIER).digest("base64url"),
  code_challenge_method: "S256",
};

/** The steps of `oc login`, one at a time. */
export class OAuthClient {
  readonly #server: TestServer;

  constructor(server: TestServer) {
    this.#server = server;
  }

  get(path: string, parameters: object = {}, headers: Record<string, string> = {}): Promise<Response> {
    const url = `${path}?${new URLSearchParams({ ...parameters })}`;
    return this.#server.fetch(url, { redirect: "manual", headers: { authorization: "", ...headers } });
  }

  challenge(user: string, password: string, more: object = {}): Promise<Response> {
    const headers = { authorization: `Basic ${toBase64(`${user}:${password}`)}`, "x-csrf-token": "1" };
    const parameters = { client_id: CHALLENGING_CLIENT, response_type: "code", ...PKCE, ...more };
    return this.get("/oauth/authorize", parameters, headers);
  }

  async code(user: string, password: string): Promise<string> {
    return answerIn(await this.challenge(user, password)).code ?? "";
  }

  async exchange(code: string, more: object = {}): Promise<{ access_token?: string; error?: string }> {
    const form = { grant_type: "authorization_code", client_id: CHALLENGING_CLIENT, code_verifier: VERIFIER, code };
    const body = new URLSearchParams({ ...form, ...more });
    return (await this.#server.fetch("/oauth/token", { method: "POST", body })).json() as Promise<object>;
  }

  async token(user: string, password: string): Promise<string> {
    return (await this.exchange(await this.code(user, password))).access_token ?? "";
  }

  async accepts(token = ""): Promise<boolean> {
    return (await this.#server.fetch("/apis", { headers: { authorization: `Bearer ${token}` } })).ok;
  }
}

/** The parameters of the address that a reply redirects to. */
export function answerIn({ headers }: Response): Record<string, string | undefined> {
  const { search, hash } = new URL(headers.get("location") ?? "");
  return Object.fromEntries(new URLSearchParams(search || hash.slice(1)));
}
