import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import type { RequestListener, ServerResponse } from "node:http";
import { connect as connectPlain, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import { startTestRegistry } from "#services/registry/testing/test-registry";
import { HttpListener, LIMITS } from "./listener.ts";

const folder = await mkdtemp(join(tmpdir(), "berth-listener-"));
afterAll(() => rm(folder, { recursive: true }));
const authority = await ensureAuthority(join(folder, "ca"), "Authority");
const subject = { commonName: "test", hosts: ["127.0.0.1"], usages: ["server" as const] };
const certificate = await ensureCertificate(join(folder, "server"), authority, subject);

const REQUEST = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
const closed = (socket: Socket) => new Promise((resolve) => socket.resume().on("error", resolve).on("close", resolve));

async function start(
  limits: Partial<typeof LIMITS>,
  handler: RequestListener = (_, response) => response.end("hello"),
) {
  const listener = new HttpListener(certificate, { ...LIMITS, ...limits });
  onTestFinished(() => listener.close());
  const address = { host: "127.0.0.1", port: (await listener.listen({ host: "127.0.0.1", port: 0 })).port };
  listener.serve(handler);
  async function open(sent = ""): Promise<Socket> {
    const socket = connect({ ...address, ca: authority.cert });
    await once(socket, "secureConnect");
    socket.write(sent);
    return socket;
  }
  return { listener, open, openPlain: () => connectPlain(address) };
}

test("a connection that says nothing, or only half a request, or nothing more, is closed", async () => {
  const { open, openPlain } = await start({ greetingMs: 1500, idleMs: 100 });
  const [idle, ...halting] = [await open(REQUEST), await open(), await open("GET / HT")];
  const [answer, ...refusals] = await Promise.all([idle, ...halting, openPlain()].map((socket) => text(socket)));
  expect(answer).toContain("hello");
  expect(refusals).toEqual([expect.stringContaining("408"), expect.stringContaining("408"), ""]);
});

test("a request whose body arrives before a large answer has drained is answered too", async () => {
  const large = "x".repeat(200_000);
  const { open } = await start({}, async (request, response) => {
    response.end(request.method === "GET" ? large : `${(await text(request)).length} bytes came`);
  });
  const upload = `PUT / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: ${large.length}\r\n\r\n${large}`;
  const answers = await text(await open(REQUEST + upload));
  expect(answers.split(large)).toEqual([
    expect.stringContaining("200 OK"),
    expect.stringMatching(/200000 bytes came$/),
  ]);
});

test("a connection past the limit is refused", async () => {
  const { open } = await start({ connections: 1 });
  await open();
  await expect(open()).rejects.toThrow();
});

test("closing lets a request finish, and waits for no idle connection", async () => {
  let begin: (response: ServerResponse) => void = () => undefined;
  const begun = new Promise<ServerResponse>((resolve) => {
    begin = resolve;
  });
  const { listener, open, openPlain } = await start({ drainMs: 600_000 }, (_, response) => begin(response));
  const unused = [closed(openPlain()), closed(await open())];
  const answer = text(await open(REQUEST));
  const response = await begun;
  const closing = listener.close();
  await Promise.all(unused);
  await expect(open()).rejects.toThrow("ECONNREFUSED");
  response.end("finished");
  expect(await answer).toContain("finished");
  await closing;
});

test("closing cuts a request that outlasts the drain", async () => {
  const { listener, open } = await start({ drainMs: 50 }, (_, response) => response.write("endless"));
  const socket = await open(REQUEST);
  await once(socket, "data");
  await Promise.all([closed(socket), listener.close()]);
  expect(socket.destroyed).toBe(true);
});

test("readiness follows the store and the blobs, and liveness does not", async () => {
  const site = await startTestRegistry();
  onTestFinished(() => site.destroy());
  const ask = async (path: string) => {
    const { status, body } = await site.admin.send("GET", path, null, { authorization: "" });
    return `${status} ${body}`.trim();
  };
  expect(await ask("/readyz")).toBe("200 ok");
  await rm(join(site.root, "blobs"), { recursive: true });
  expect(await ask("/readyz")).toBe("503 not ready: blobs");
  expect(await ask("/readyz?exclude=blobs")).toBe("200 ok");
  await site.store.close();
  expect(await ask("/readyz")).toBe("503 not ready: store, blobs");
  expect(await ask("/healthz")).toBe("200 ok");
});

test("an answer that waits behind another is closed with its connection", async () => {
  const responses: ServerResponse[] = [];
  let closings = 0;
  const { open } = await start({}, (_, response) => responses.push(response.on("close", () => closings++)));
  const socket = await open(REQUEST.repeat(4));
  await expect.poll(() => responses.length).toBe(4);
  responses[0].end();
  await expect.poll(() => closings).toBe(1);
  socket.destroy();
  await expect.poll(() => closings).toBe(4);
  expect(responses.filter(({ destroyed }) => destroyed)).toHaveLength(4);
});
