import { once } from "node:events";
import { rm, utimes } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, expect, test, vi } from "vitest";
import { DAY, HOUR } from "#core/support/duration";
import { startTestRegistry } from "./testing/test-registry.ts";
import { type Content, randomLayer, withDigest } from "./testing/wire-client.ts";
import { MAX_UPLOADS_PER_PROJECT } from "./uploads.ts";

const site = await startTestRegistry();
const { admin } = site;
afterAll(() => site.destroy());

const range = (first: number, last: number) => ({ "content-range": `${first}-${last}` });

async function expectStored(repository: string, { digest, bytes }: Content, client = admin): Promise<void> {
  const { body, headers } = await client.expect(200, "GET", `${repository}/blobs/${digest}`);
  expect(body.equals(bytes)).toBe(true);
  expect(headers).toMatchObject({ "docker-content-digest": digest, "content-length": String(bytes.length) });
}

/** Announces the whole blob, and hangs up after `sent` bytes of it. */
async function cutShort(method: string, path: string, { bytes }: Content, sent: number): Promise<void> {
  const socket = connect(Number(new URL(site.url).port), "127.0.0.1").resume();
  const head = `${method} ${path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer admin\r\nContent-Length: ${bytes.length}`;
  socket.end(Buffer.concat([Buffer.from(`${head}\r\n\r\n`), bytes.subarray(0, sent)]));
  await once(socket, "close");
}

test.each([
  [0, "sha256"],
  [1000, "sha512"],
  [3_000_001, "sha256"],
] as const)("a blob of %d bytes with a %s digest arrives by every kind of upload", async (size, algorithm) => {
  const blob = randomLayer(size, algorithm);
  const created = await admin.expect(201, "POST", `a/post/blobs/uploads/?digest=${blob.digest}`, blob.bytes);
  expect(created.headers.location).toBe(`/v2/a/post/blobs/${blob.digest}`);
  await admin.expect(201, "PUT", withDigest(await admin.startUpload("a/put"), blob.digest), blob.bytes);
  const streamed = await admin.startUpload("a/stream");
  await admin.expect(202, "PATCH", streamed, Readable.from([blob.bytes]));
  await admin.expect(201, "PUT", withDigest(streamed, encodeURIComponent(blob.digest)));
  await admin.expect(201, "POST", `a/mount/blobs/uploads/?mount=${blob.digest}&from=a/put`);
  for (const name of ["post", "put", "stream", "mount"]) await expectStored(`a/${name}`, blob);
});

test("a chunk out of order is refused, and the upload goes on from where it was", async () => {
  const blob = randomLayer(300);
  const location = await admin.startUpload("a/chunks");
  const first = await admin.expect(202, "PATCH", location, blob.bytes.subarray(0, 100), range(0, 99));
  expect(first.headers.range).toBe("0-99");
  for (const [method, start] of [
    ["PATCH", 200],
    ["PATCH", 0],
    ["PUT", 200],
  ] as const) {
    const chunk = blob.bytes.subarray(start, start + 100);
    const answer = await admin.send(method, withDigest(location, blob.digest), chunk, range(start, start + 99));
    expect(answer).toMatchObject({ status: 416, code: "BLOB_UPLOAD_INVALID" });
  }
  expect(await admin.send("PATCH", location, "short", range(100, 199))).toMatchObject({ code: "SIZE_INVALID" });
  expect((await admin.expect(204, "GET", location)).headers.range).toBe("0-99");
  await admin.expect(201, "PUT", withDigest(location, blob.digest), blob.bytes.subarray(100), range(100, 299));
  await expectStored("a/chunks", blob);
});

test("a wrong digest stores nothing, and leaves the blob of that digest alone", async () => {
  const [good, other] = [randomLayer(), randomLayer()];
  await admin.pushBlob("a/good", good);
  const before = await site.uploadFiles();
  const answer = await admin.send("PUT", withDigest(await admin.startUpload("a/bad"), good.digest), other.bytes);
  expect(answer).toMatchObject({ status: 400, code: "DIGEST_INVALID", message: expect.stringContaining(other.digest) });
  for (const { digest } of [good, other]) await admin.expect(404, "HEAD", `a/bad/blobs/${digest}`);
  await expectStored("a/good", good);
  expect(await site.uploadFiles()).toEqual(before);
});

test.each(["digest=md5:abc", "digest=sha256:ABC", "digest=", "digest-algorithm=md5"])(
  "%s is refused",
  async (query) => {
    expect(await admin.send("POST", `a/b/blobs/uploads/?${query}`)).toMatchObject({
      status: 400,
      code: "DIGEST_INVALID",
    });
  },
);

test("a cut upload shows nothing, and can be resumed", async () => {
  const blob = randomLayer(2_000_000);
  const location = await admin.startUpload("a/cut");
  await cutShort("PUT", withDigest(location, blob.digest), blob, 1_500_000);
  await admin.expect(404, "HEAD", `a/cut/blobs/${blob.digest}`);
  const kept = Number(String((await admin.expect(204, "GET", location)).headers.range).split("-")[1]) + 1;
  expect(kept).toBeGreaterThan(1_000_000);
  await admin.expect(201, "PUT", withDigest(location, blob.digest), blob.bytes.subarray(kept), range(kept, 1_999_999));
  await expectStored("a/cut", blob);
});

test("a cut upload in one request, which cannot be resumed, leaves no file", async () => {
  const [blob, before] = [randomLayer(2_000_000), await site.uploadFiles()];
  await cutShort("POST", `/v2/a/cut/blobs/uploads/?digest=${blob.digest}`, blob, 1_500_000);
  await vi.waitFor(async () => expect(await site.uploadFiles()).toEqual(before), 10_000);
});

test("a refusal reaches a client that is still sending", async () => {
  const answer = await admin.send(
    "PATCH",
    await admin.startUpload("a/b"),
    Buffer.alloc(20_000_000),
    range(1, 20_000_000),
  );
  expect(answer.status).toBe(416);
});

test("an upload goes on after a restart, and an abandoned one is removed", async () => {
  const [first, blob] = [await startTestRegistry(), randomLayer(200)];
  const [resumed, abandoned] = [await first.admin.startUpload("a/b"), await first.admin.startUpload("a/b")];
  await first.admin.expect(202, "PATCH", resumed, blob.bytes.subarray(0, 100));
  await first.stop();
  const second = await startTestRegistry(first.root);
  await second.uploads.removeAbandoned(Date.now() + HOUR);
  expect(await second.blobs.bytes.countUploads("")).toBe(2);
  await second.admin.expect(201, "PUT", withDigest(resumed, blob.digest), blob.bytes.subarray(100), range(100, 199));
  await expectStored("a/b", blob, second.admin);
  await second.uploads.removeAbandoned(Date.now() + DAY + HOUR);
  expect(await second.admin.send("GET", abandoned)).toMatchObject({ status: 404, code: "BLOB_UPLOAD_UNKNOWN" });
  expect([await second.blobs.bytes.countUploads(""), await second.uploadFiles()]).toEqual([0, []]);
  await second.destroy();
});

test("an upload is unknown in another repository, and once it is cancelled", async () => {
  const location = await admin.startUpload("a/own");
  expect(await admin.send("GET", location.replace("a/own", "a/other"))).toMatchObject({ code: "BLOB_UPLOAD_UNKNOWN" });
  await admin.expect(204, "DELETE", location);
  expect(await admin.send("PATCH", location, "more")).toMatchObject({ status: 404, code: "BLOB_UPLOAD_UNKNOWN" });
});

test("a project at its limit of uploads is told to wait, until one ends or goes stale", async () => {
  const key = { project: "busy", projectUid: "uid-busy", stream: "b" };
  for (let open = 1; open < MAX_UPLOADS_PER_PROJECT; open++) await site.uploads.start(key);
  const last = await admin.startUpload("busy/a");
  const refusal = await admin.send("POST", "busy/a/blobs/uploads/");
  expect(refusal).toMatchObject({ status: 429, code: "TOOMANYREQUESTS", headers: { "retry-after": "5" } });
  await admin.pushBlob("calm/a", randomLayer());
  await admin.expect(204, "DELETE", last);
  await admin.startUpload("busy/a");

  const stale = (await site.uploadFiles()).find((name) => name.startsWith("uid-busy")) as string;
  await utimes(join(site.root, "uploads", stale), new Date(Date.now() - HOUR), new Date(Date.now() - HOUR));
  await admin.startUpload("busy/a");
});

test.each([
  ["bytes=10-19", 206, 10, 20],
  ["bytes=90-", 206, 90, 100],
  ["bytes=90-500", 206, 90, 100],
  ["bytes=-5", 206, 95, 100],
  ["bytes=0-1,5-6", 200, 0, 100],
])("the range %s gives %d", async (asked, status, start, end) => {
  const blob = randomLayer(100);
  await admin.pushBlob("a/range", blob);
  const { body, headers } = await admin.expect(status, "GET", `a/range/blobs/${blob.digest}`, null, { range: asked });
  expect(body).toEqual(blob.bytes.subarray(start, end));
  expect(headers["content-range"]).toBe(status === 206 ? `bytes ${start}-${end - 1}/100` : undefined);
  const beyond = await admin.expect(416, "GET", `a/range/blobs/${blob.digest}`, null, { range: "bytes=100-" });
  expect(beyond.headers["content-range"]).toBe("bytes */100");
});

test("a pusher who asks for a blob renews its lease, and one who only pulls writes nothing", async () => {
  const blob = randomLayer();
  await admin.pushBlob("a/lease", blob);
  const leases = site.store.db.selectFrom("repository_blobs").select("leased_until").where("digest", "=", blob.digest);
  const granted = (await leases.executeTakeFirstOrThrow()).leased_until;
  site.controls.aheadMs += HOUR;
  const commits = site.store.commits;
  await site.user("puller", ({ verb }) => verb === "get").expect(200, "HEAD", `a/lease/blobs/${blob.digest}`);
  expect(site.store.commits).toBe(commits);
  await admin.expect(200, "HEAD", `a/lease/blobs/${blob.digest}`);
  expect((await leases.executeTakeFirstOrThrow()).leased_until).toBeGreaterThanOrEqual(granted + HOUR);
});

test("a blob whose file is lost is mended by the next push", async () => {
  const blob = randomLayer();
  await admin.pushBlob("a/lost", blob);
  site.controls.aheadMs += HOUR;
  await rm(site.blobFile(blob.digest));
  await admin.expect(202, "POST", `a/elsewhere/blobs/uploads/?mount=${blob.digest}&from=a/lost`);
  await admin.pushBlob("a/lost", blob);
  await expectStored("a/lost", blob);
});
