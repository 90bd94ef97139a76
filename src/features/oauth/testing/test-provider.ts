import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { ensureAuthority, ensureCertificate, type KeyPair } from "#runtime/config/certificates";

const CLIENT = { clientId: "berth", clientSecret: "a secret & more" };
const FORM = `<!doctype html><title>Provider</title><form method="post"><label>Account <input name="account"></label>
  <button>Continue</button><button name="refuse" value="yes">Refuse</button></form>`;

/** A real OpenID Connect provider on loopback. Its login page asks only for an account's subject. */
export class TestProvider {
  readonly issuer: string;
  readonly authority: KeyPair;
  /** The claims of each subject. */
  readonly accounts = new Map<string, object>();
  /** Answers for some paths, in place of the provider's. */
  readonly faults = new Map<string, RequestListener>();
  readonly #server: Server;
  readonly #folder: string;

  static async start(): Promise<TestProvider> {
    const folder = await mkdtemp(join(tmpdir(), "berth-provider-"));
    const authority = await ensureAuthority(join(folder, "ca"), "Provider");
    const subject = { commonName: "localhost", hosts: ["localhost"], usages: ["server"] };
    const { cert, key } = await ensureCertificate(join(folder, "server"), authority, subject);
    const server = createServer({ cert, key });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return new TestProvider(server, authority, folder);
  }

  private constructor(server: Server, authority: KeyPair, folder: string) {
    // Another host than Berth's, so that a browser treats the way back as coming from another site.
    this.issuer = `https://localhost:${(server.address() as AddressInfo).port}`;
    this.authority = authority;
    this.#server = server;
    this.#folder = folder;
  }

  /** Berth's configuration for this provider. */
  config(more: object = {}): string {
    const openid = { issuer: this.issuer, ...CLIENT, ca: this.authority.certFile, displayName: "Corp", ...more };
    return JSON.stringify({ signIn: { openid } });
  }

  /** Starts to answer, with the Berth at `url` as its one client. Its ID tokens have only `signedClaims`. */
  serve(url: string, signedClaims: string[] = []): void {
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const client = { client_id: CLIENT.clientId, client_secret: CLIENT.clientSecret };
    const provider = new Provider(this.issuer, {
      clients: [{ ...client, redirect_uris: [`${url}/oauth/callback`] }],
      jwks: { keys: [privateKey.export({ format: "jwk" })] },
      cookies: { keys: ["for tests"] },
      features: { devInteractions: { enabled: false } },
      claims: {
        openid: ["sub", ...signedClaims],
        profile: ["preferred_username", "groups"],
        email: ["email", "email_verified"],
      },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_context, sub: string) => ({ accountId: sub, claims: () => ({ sub, ...this.accounts.get(sub) }) }),
    });
    const answer = provider.callback();
    this.#server.on("request", (request, response) => {
      const { pathname } = new URL(request.url ?? "", this.issuer);
      const fault = this.faults.get(pathname);
      if (fault) fault(request, response);
      else if (pathname.startsWith("/interaction/")) void logIn(provider, request, response);
      else answer(request, response);
    });
  }

  async close(): Promise<void> {
    this.#server.close().closeAllConnections();
    await rm(this.#folder, { recursive: true });
  }
}

async function logIn(provider: Provider, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method === "GET") return void response.writeHead(200, { "content-type": "text/html" }).end(FORM);
  const form = new URLSearchParams(await text(request));
  if (form.has("refuse")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = form.get("account");
  const grant = new provider.Grant({ accountId, clientId: CLIENT.clientId });
  grant.addOIDCScope("openid profile email");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}
