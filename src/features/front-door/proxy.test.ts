import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { request as send } from "node:http";
import { createServer } from "node:https";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import { HttpListener } from "#server/listener";
import { ApiProxy } from "./proxy.ts";

// What reaches the API server is the subject here. With a real one, see e2e/project/front-door.test.ts.

const OWN = "Bearer sha256~berth-own";
const ann = { name: "ann", groups: ["dev", "system:authenticated"] };

let port: number;
let seen: { client?: string; url: string; headers: object; body: string }[];
let recorded: number[];
let unfinished = 0;
let watchEnded: Promise<unknown>;
let tunnel: Socket;
beforeEach(() => {
  [seen, recorded] = [[], []];
});

beforeAll(async () => {
  const folder = await mkdtemp(join(tmpdir(), "berth-proxy-"));
  const authority = await ensureAuthority(join(folder, "ca"), "Test");
  const subject = { commonName: "berth:server", hosts: ["127.0.0.1"], usages: ["server", "client"] };
  const { cert, key } = await ensureCertificate(join(folder, "pair"), authority, subject);
  const tls = { cert, key, ca: authority.cert };
  const api = createServer({ ...tls, requestCert: true, rejectUnauthorized: false }, async (request, response) => {
    const { url, headersDistinct: headers, socket } = request;
    seen.push({ client: socket.getPeerCertificate().subject?.CN, url, headers, body: await text(request) });
    if (url === "/broken") return void socket.destroy();
    if (url === "/exec")
      return void socket.write("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\nhello");
    if (url === "/tunnel") {
      tunnel = socket;
      return void socket.write("HTTP/1.1 101 OK\r\n\r\n");
    }
    if (url !== "/watch") return void response.writeHead(403, { "set-cookie": "a=b" }).end("refused");
    response.flushHeaders();
    watchEnded = once(response, "close");
  });
  Object.assign(api, { maxHeadersCount: 0, keepAliveTimeout: 0 });
  await once(api.listen(0, "127.0.0.1"), "listening");

  const stopping = new AbortController();
  const audit = { forwarded: () => (code) => recorded.push(code) };
  const proxy = new ApiProxy({ ...tls, server: `https://127.0.0.1:${api.address().port}` }, audit, stopping.signal);
  const listener = new HttpListener(undefined);
  ({ port } = await listener.listen({ host: "127.0.0.1", port: 0 }));
  const forward = async (request, response) => {
    unfinished++;
    await proxy.forward(request, response, ann).catch(({ code }) => response.writeHead(code).end());
    unfinished--;
  };
  listener.serve(forward, { upgrades: true });
  return async () => {
    stopping.abort();
    api.close().closeAllConnections();
    await Promise.all([listener.close(), rm(folder, { recursive: true })]);
  };
});

async function ask(path: string, headers: object, body?: string) {
  const [reply] = await once(send({ port, host: "127.0.0.1", path, headers, agent: false }).end(body), "response");
  return reply;
}

function upgrade(path: string, more = "") {
  const socket = connect(port, "127.0.0.1");
  socket.write(
    `GET ${path} HTTP/1.1\r\nHost: a\r\nAuthorization: ${OWN}\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n${more}`,
  );
  return socket;
}

const CLAIMS = { "impersonate-group": "system:masters", "x-remote-user": "admin", cookie: "a=b", accept: "x/y" };

test("Berth's own user is impersonated, and nothing that the caller says of who they are goes on", async () => {
  const reply = await ask("/a?b=c", { ...CLAIMS, authorization: OWN, connection: "impersonate-user" });
  expect(seen).toMatchObject([{ client: "berth:server", url: "/a?b=c" }]);
  const { host, connection, "x-forwarded-for": address, ...headers } = seen[0].headers;
  expect([connection, address]).toEqual([["keep-alive"], ["127.0.0.1"]]);
  expect(headers).toMatchObject({ accept: ["x/y"], "impersonate-user": ["ann"], "impersonate-group": ann.groups });
  expect(Object.keys(headers).filter((name) => /authorization|remote|cookie/.test(name))).toEqual([]);
  expect([reply.statusCode, await text(reply)]).toEqual([403, "refused"]);
  expect([reply.headers["set-cookie"], reply.headers["content-security-policy"]]).toEqual([undefined, "sandbox"]);
});

test("a cluster's token goes on unchanged, on a connection without the server's certificate", async () => {
  await text(await ask("/", { authorization: OWN }));
  await text(await ask("/", { ...CLAIMS, authorization: "Bearer theirs" }));
  const headers = { authorization: ["Bearer theirs"], "impersonate-group": ["system:masters"] };
  expect(seen[1]).toMatchObject({ client: undefined, headers });
  expect(seen[1].headers).not.toHaveProperty("x-remote-user");
});

const SECOND_REQUEST = "GET /second HTTP/1.1\r\nHost: a\r\n\r\n";

test("a body never becomes a request of its own", async () => {
  for (const framing of [{ "transfer-encoding": "chunked" }, { "content-length": SECOND_REQUEST.length }])
    await text(await ask("/first", { ...framing, authorization: OWN }, SECOND_REQUEST));
  expect(seen).toMatchObject(Array(2).fill({ url: "/first", body: SECOND_REQUEST }));
});

test("nor does it when its length comes after a thousand other headers", async () => {
  const socket = connect(port, "127.0.0.1");
  const head = `GET /first HTTP/1.1\r\nHost: a\r\nAuthorization: ${OWN}\r\nConnection: close\r\n${"a:b\r\n".repeat(1100)}`;
  socket.write(`${head}Content-Length: ${SECOND_REQUEST.length}\r\n\r\n${SECOND_REQUEST}`);
  await text(socket);
  expect(seen.map(({ url, body }) => [url, body])).toEqual([["/first", SECOND_REQUEST]]);
});

test("a connection that was asked to upgrade serves nobody else, since it may now lead to a pod", async () => {
  await text(upgrade("/tunnel"));
  await expect.poll(() => tunnel.readableEnded, { timeout: 10_000 }).toBe(true);
});

test("after an upgrade that is refused, the connection closes and what follows goes nowhere", async () => {
  expect(await text(upgrade("/first", SECOND_REQUEST))).toMatch(/^HTTP\/1.1 403.*refused/s);
  await text(await ask("/last", { authorization: OWN }));
  expect(seen.map(({ url }) => url)).toEqual(["/first", "/last"]);
});

test("a watch and an upgrade count until their caller leaves", async () => {
  const [watch, socket] = [await ask("/watch", { authorization: OWN }), upgrade("/exec")];
  let received = "";
  socket.on("data", (chunk) => {
    received += chunk;
  });
  await expect.poll(() => received).toMatch(/^HTTP\/1.1 101.*SPDY\/3.1.*\r\n\r\nhello$/s);
  expect(unfinished).toBe(2);
  expect(recorded.slice(-2)).toEqual([200, 101]);
  watch.destroy();
  socket.destroy();
  await watchEnded;
  await expect.poll(() => unfinished, { timeout: 10_000 }).toBe(0);
});

test("an API server that hangs up is unavailable", async () => {
  expect((await ask("/broken", { authorization: OWN })).statusCode).toBe(503);
});
