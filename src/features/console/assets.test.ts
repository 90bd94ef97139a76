import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { sendAsset } from "./assets.ts";

let root: string;
const server = createServer((request, response) => sendAsset(join(root, "web"), request.url, request, response));

beforeAll(async () => {
  root = await mkdtemp(join(tmpdir(), "berth-test-"));
  await mkdir(join(root, "web", "assets"), { recursive: true });
  for (const name of ["outside.js", "web/index.html", "web/assets/a.js", "web/assets/a.js.br", "web/assets/a.js.gz"])
    await writeFile(join(root, name), name);
  await once(server.listen(0, "127.0.0.1"), "listening");
});
afterAll(async () => {
  server.close().closeAllConnections();
  await rm(root, { recursive: true });
});

async function ask(path, encodings = "") {
  const options = { host: "127.0.0.1", port: server.address().port, path, headers: { "accept-encoding": encodings } };
  const [reply] = await once(get(options), "response");
  return { status: reply.statusCode, body: await text(reply), ...reply.headers };
}

test("an asset comes in the best encoding that the browser takes, and is kept for good", async () => {
  expect(await ask("/assets/a.js", "gzip, deflate, br")).toMatchObject({
    body: "web/assets/a.js.br",
    "content-encoding": "br",
    "cache-control": expect.stringContaining("immutable"),
  });
  expect(await ask("/assets/a.js", "gzip")).toMatchObject({ body: "web/assets/a.js.gz", "content-encoding": "gzip" });
  expect(await ask("/assets/a.js")).not.toHaveProperty("content-encoding");
});

test("any other path is the page, which is never kept", async () => {
  expect(await ask("/projects/a.js", "br")).toMatchObject({ body: "web/index.html", "cache-control": "no-cache" });
});

test.each(["/assets/b.js", "/assets/../../outside.js", "/assets/", `/assets/${"a".repeat(300)}.js`])(
  "%#: what is not an asset is not found",
  async (path) => expect(await ask(path)).toMatchObject({ status: 404 }),
);
