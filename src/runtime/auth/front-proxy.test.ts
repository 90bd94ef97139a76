import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { Agent, get } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { afterAll, expect, test } from "vitest";
import { sendJson } from "#core/support/http";
import { ensureAuthority, ensureCertificate, type KeyPair } from "#runtime/config/certificates";
import { HttpListener } from "#server/listener";
import { type FrontProxy, forwardedUser, parseFrontProxy } from "./front-proxy.ts";

const folder = await mkdtemp(join(tmpdir(), "berth-test-"));
const trusted = await ensureAuthority(join(folder, "trusted"), "front proxy");
const foreign = await ensureAuthority(join(folder, "foreign"), "front proxy");
const issue = (file: string, authority: KeyPair, commonName: string) =>
  ensureCertificate(join(folder, file), authority, { commonName, hosts: ["127.0.0.1"], usages: ["client", "server"] });
const genuine = await issue("genuine", trusted, "aggregator");

const proxy = parseFrontProxy({
  data: {
    "requestheader-client-ca-file": trusted.cert,
    "requestheader-allowed-names": '["aggregator"]',
    "requestheader-username-headers": '["X-Remote-User"]',
    "requestheader-group-headers": '["X-Remote-Group"]',
    "requestheader-extra-headers-prefix": '["X-Remote-Extra-"]',
  },
}) as FrontProxy;
const listener = new HttpListener({ cert: genuine.cert, key: genuine.key, ca: proxy.ca });
const { port } = await listener.listen({ host: "127.0.0.1", port: 0 });
listener.serve((request, response) => {
  const allowedNames = request.url === "/any-name" ? [] : proxy.allowedNames;
  const resumed = (request.socket as TLSSocket).isSessionReused();
  sendJson(response, 200, { resumed, user: forwardedUser(request, { ...proxy, allowedNames }) ?? null });
});
afterAll(async () => {
  await listener.close();
  await rm(folder, { recursive: true });
});

/** Its second request resumes the TLS session of its first, on a new connection. */
async function askTwice(path: string, { cert, key }: Partial<KeyPair>): Promise<unknown[]> {
  const agent = new Agent({ ca: trusted.cert, cert, key });
  const headers = { "x-remote-user": "alice", "x-remote-group": ["a, b", "c"], "x-remote-extra-x.io%2fid": "1" };
  const ask = async () => json((await once(get({ host: "127.0.0.1", port, path, agent, headers }), "response"))[0]);
  return [await ask(), await ask()];
}

const both = (user: object | null) => [false, true].map((resumed) => ({ resumed, user }));

test("the front proxy's headers name the user", async () => {
  expect(await askTwice("/", genuine)).toEqual(
    both({ name: "alice", groups: ["a, b", "c"], extra: { "x.io/id": ["1"] } }),
  );
});

test.each([
  ["no certificate", "/", {}],
  ["no certificate, where any name is allowed", "/any-name", {}],
  ["the right name from another authority", "/", await issue("impostor", foreign, "aggregator")],
  ["another name from the right authority", "/", await issue("misnamed", trusted, "someone")],
])("the headers mean nothing from a client with %s", async (_, path, pair) => {
  expect(await askTwice(path, pair)).toEqual(both(null));
});
