import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Writable } from "node:stream";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Blobs } from "#core/images/blobs";
import { digestOf } from "#core/images/digest";
import { BlobStoreUnavailable, UploadConflict } from "#core/store/blob-store";
import { openBlobStore } from "#core/store/open-blob-store";
import { S3Bucket } from "#core/store/s3/bucket";
import { newKey, newStem } from "#core/store/s3/keys";
import { PART_BYTES } from "#core/store/s3/upload";
import { NO_S3, TestS3 } from "#core/store/testing/test-s3";
import { openTestStore } from "#core/store/testing/test-store";
import { DAY, HOUR } from "#core/support/duration";
import { answerStoreCheck } from "./store-check.ts";
import { startTestRegistry } from "./testing/test-registry.ts";
import { newImage, randomLayer, withDigest } from "./testing/wire-client.ts";
import { Uploads } from "./uploads.ts";

const KEY = { project: "a", projectUid: "uid", stream: "b" };
const never = new AbortController().signal;

let s3: TestS3;
beforeAll(async () => {
  s3 = await TestS3.start();
}, 300_000);
afterAll(() => s3?.destroy());

async function newStore() {
  const [store, folder] = [await openTestStore(), await mkdtemp(join(tmpdir(), "berth-blobs-"))];
  onTestFinished(() => store.close().then(() => rm(folder, { recursive: true })));
  return { store, folder };
}

/** Each replica has only the tables and the bytes in common with the others. */
async function newSite(settings?) {
  const { store, folder } = await newStore();
  async function replica() {
    const bytes = await openBlobStore(store, folder, settings);
    onTestFinished(() => bytes.close?.());
    const blobs = new Blobs(store, bytes);
    const uploads = new Uploads(blobs);
    return {
      ...{ bytes, blobs, uploads },
      push: async (content) => uploads.finish(KEY, await uploads.start(KEY), chunk(content), digestOf(content)),
      has: async (content) => (await (await bytes.open(digestOf(content)))?.readAll())?.equals(content) ?? false,
    };
  }
  const unlinkAll = () => store.write(({ db }) => db.deleteFrom("repository_blobs").execute());
  return { store, folder, settings, replica, unlinkAll, one: await replica() };
}

function chunk(...pieces) {
  async function* content() {
    for (const piece of pieces) {
      if (piece instanceof Error) throw piece;
      yield piece;
    }
  }
  return { content: content() };
}

/** Holds up the next such request to S3, as if its replica were paused just before or after sending it. */
function holdUp(method, when = "before") {
  const original = S3Bucket.prototype[method];
  const spy = vi.spyOn(S3Bucket.prototype, method);
  onTestFinished(() => spy.mockRestore());
  return new Promise<() => void>((reached) => {
    spy.mockImplementationOnce(async function (...args) {
      const early = when === "after" && (await original.apply(this, args));
      await new Promise<void>((wake) => reached(wake));
      return when === "after" ? early : original.apply(this, args);
    });
  });
}

describe.skipIf(NO_S3).each([
  ["files", () => undefined],
  ["S3", () => s3.settings()],
])("blobs in %s", (_name, settings) => {
  test.each([
    ["nothing", []],
    ["one small chunk", [100]],
    ["many tiny chunks", Array(40).fill(7)],
    ["exactly a part", [PART_BYTES]],
    ["chunks across the ends of parts", [1, PART_BYTES - 2, 5, PART_BYTES + 1000, 3]],
  ])("an upload of %s becomes a blob", async (_what, sizes) => {
    const { one } = await newSite(settings());
    const pieces = sizes.map((size) => randomBytes(size));
    const [whole, id] = [Buffer.concat(pieces), await one.uploads.start(KEY)];
    for (const piece of pieces) await one.uploads.append(KEY, id, chunk(piece));
    expect(await one.uploads.size(KEY, id)).toBe(whole.length);
    expect(await one.bytes.size(digestOf(whole))).toBeUndefined();
    await one.uploads.finish(KEY, id, chunk(), digestOf(whole));
    expect([await one.has(whole), await one.bytes.size(digestOf(whole))]).toEqual([true, whole.length]);
    expect(await one.bytes.listUploads()).toEqual([]);
  });

  test("a range is read, and a blob that is too short is an error", async () => {
    const [{ one }, blob] = [await newSite(settings()), randomBytes(1000)];
    await one.push(blob);
    const got = [];
    const sink = () => new Writable({ write: (piece, _, done) => done(void got.push(Buffer.from(piece))) });
    await (await one.bytes.open(digestOf(blob), { start: 10, end: 30 })).copyTo(sink(), 20);
    expect(Buffer.concat(got)).toEqual(blob.subarray(10, 30));
    await expect((await one.bytes.open(digestOf(blob))).copyTo(sink(), 1001)).rejects.toThrow(/ends/);
  });

  test("a cut upload keeps what arrived, and goes on after a restart", async () => {
    const [site, blob] = [await newSite(settings()), randomBytes(300)];
    const id = await site.one.uploads.start(KEY);
    await expect(site.one.uploads.append(KEY, id, chunk(blob.subarray(0, 100), new Error("cut")))).rejects.toThrow(
      "cut",
    );
    const next = await site.replica();
    await next.uploads.finish(KEY, id, { ...chunk(blob.subarray(100)), offset: 100 }, digestOf(blob));
    expect(await next.has(blob)).toBe(true);
  });

  test("a wrong digest is found by a server that saw none of the bytes", async () => {
    const [site, claimed] = [await newSite(settings()), randomBytes(100)];
    const id = await site.one.uploads.start(KEY);
    await site.one.uploads.append(KEY, id, chunk(randomBytes(100)));
    const next = await site.replica();
    await expect(next.uploads.finish(KEY, id, chunk(), digestOf(claimed))).rejects.toThrow("has the digest");
    expect([await next.bytes.size(digestOf(claimed)), await next.bytes.listUploads()]).toEqual([undefined, []]);
  });

  test("uploads are counted by owner, and go when they are abandoned", async () => {
    const { one } = await newSite(settings());
    for (const projectUid of ["uid", "uid", "u%d"]) await one.uploads.start({ ...KEY, projectUid });
    await one.uploads.removeAbandoned(Date.now() + HOUR);
    expect(await Promise.all(["", "uid.", "u%25d."].map((owner) => one.bytes.countUploads(owner)))).toEqual([3, 2, 1]);
    await one.uploads.removeAbandoned(Date.now() + DAY + HOUR);
    expect(await one.bytes.countUploads("")).toBe(0);
  });

  test("only the blobs that nothing links to, or that lost their row, are removed", async () => {
    const { store, one, unlinkAll } = await newSite(settings());
    const [unlinked, rowless, kept] = [randomBytes(10), randomBytes(20), randomBytes(30)];
    for (const blob of [unlinked, rowless]) await one.push(blob);
    await unlinkAll();
    await store.write(({ db }) => db.deleteFrom("blobs").where("digest", "=", digestOf(rowless)).execute());
    await one.push(kept);
    expect(await one.blobs.collect()).toBe(10);
    await one.blobs.removeLeftovers(never);
    expect(await Promise.all([unlinked, rowless, kept].map(one.has))).toEqual([false, false, true]);
    expect(await one.bytes.freeBytes()).toBeGreaterThan(0);
  });

  test("a store takes no other place than its own, and a place no other store", async () => {
    const [site, other] = [await newSite(settings()), await newSite(settings())];
    const fresh = await newStore();
    await expect(openBlobStore(fresh.store, site.folder, site.settings)).rejects.toThrow("blobs of another store");
    await expect(openBlobStore(site.store, other.folder, other.settings)).rejects.toThrow("blobs of another store");
    for (const empty of [undefined, s3.settings()])
      await expect(openBlobStore(site.store, fresh.folder, empty)).rejects.toThrow(
        "the blobs of this store are not in",
      );
  });
});

describe.skipIf(NO_S3)("replicas on S3", () => {
  test("take turns with the chunks of one upload, and leave one object", async () => {
    const site = await newSite(s3.settings());
    const replicas = [site.one, await site.replica(), await site.replica()];
    const pieces = [10, 1, PART_BYTES, 500, 20].map((size) => randomBytes(size));
    const [whole, id] = [Buffer.concat(pieces), await site.one.uploads.start(KEY)];
    for (const [turn, piece] of pieces.entries()) await replicas[turn % 3].uploads.append(KEY, id, chunk(piece));
    await site.one.uploads.finish(KEY, id, chunk(), digestOf(whole));
    expect(await replicas[1].has(whole)).toBe(true);
    expect([(await s3.objects(site.settings)).length, await s3.multiparts(site.settings)]).toEqual([1, []]);
  });

  test.each([
    ["put", 100],
    ["putPart", PART_BYTES],
  ])("a %s that wakes late neither changes the upload nor vouches for it", async (request, size) => {
    const site = await newSite(s3.settings());
    const [late, other] = [site.one, await site.replica()];
    const [lost, won] = [randomBytes(size), randomBytes(size)];
    for (const claimed of [lost, won]) {
      const [id, held] = [await late.uploads.start(KEY), holdUp(request)];
      const losing = late.uploads.append(KEY, id, chunk(lost));
      const wake = await held;
      await other.uploads.append(KEY, id, chunk(won));
      wake();
      await expect(losing).rejects.toThrow(UploadConflict);
      const finishing = late.uploads.finish(KEY, id, chunk(), digestOf(claimed));
      await (claimed === lost ? expect(finishing).rejects.toThrow("has the digest") : finishing);
      vi.restoreAllMocks();
    }
    expect([await other.has(won), await other.bytes.size(digestOf(lost))]).toEqual([true, undefined]);
  });

  test("an upload that grows after its digest was verified is not committed", async () => {
    const [site, blob] = [await newSite(s3.settings()), randomBytes(100)];
    const [id, held] = [await site.one.uploads.start(KEY), holdUp("size")];
    await site.one.push(blob);
    const finishing = site.one.uploads.finish(KEY, id, chunk(blob), digestOf(blob));
    const wake = await held;
    await (await site.replica()).uploads.append(KEY, id, chunk(Buffer.from("more")));
    wake();
    await expect(finishing).rejects.toThrow(UploadConflict);
  });

  test("a remover that wakes late does not take the blob that another has accepted since", async () => {
    const [site, blob] = [await newSite(s3.settings()), randomBytes(100)];
    const other = await site.replica();
    await site.one.push(blob);
    await site.unlinkAll();
    const held = holdUp("remove");
    const collecting = site.one.blobs.collect();
    const wake = await held;
    await other.push(blob);
    wake();
    await collecting;
    // One that was paused still earlier, just after it saw that the blob had no row.
    await site.one.bytes.remove(digestOf(blob));
    expect([await other.has(blob), (await s3.objects(site.settings)).length]).toEqual([true, 1]);
  });

  test("a pusher that wakes late keeps its own copy, if the one that it saw has gone", async () => {
    const [site, blob] = [await newSite(s3.settings()), randomBytes(100)];
    const other = await site.replica();
    await other.push(blob);
    const held = holdUp("size", "after");
    const pushing = site.one.push(blob);
    const wake = await held;
    await site.unlinkAll();
    expect(await other.blobs.collect()).toBe(100);
    await other.blobs.removeLeftovers(never);
    wake();
    await pushing;
    expect(await other.has(blob)).toBe(true);
  });

  test("a second push leaves the object alone, unless it is lost", async () => {
    const [{ one, settings }, blob] = [await newSite(s3.settings()), randomBytes(100)];
    await one.push(blob);
    const [Key] = await s3.objects(settings);
    await one.push(blob);
    expect(await s3.objects(settings)).toEqual([Key]);
    await s3.client.deleteObject({ Bucket: settings.bucket, Key });
    expect(await one.has(blob)).toBe(false);
    await one.push(blob);
    expect(await one.has(blob)).toBe(true);
  });

  test("abandoned parts and strays go, and open uploads and foreign objects stay", async () => {
    const { one, settings } = await newSite(s3.settings());
    const contents = async () => [(await s3.objects(settings)).length, (await s3.multiparts(settings)).length];
    await one.uploads.append(KEY, await one.uploads.start(KEY), chunk(randomBytes(PART_BYTES + 1)));
    const bucket = await S3Bucket.open(settings);
    for (const key of [newKey(newStem()), "blobs/notes.txt"]) await bucket.put(key, Buffer.from("x"));
    await bucket.putPart(await bucket.startMultipart(newKey(newStem())), 1, Buffer.from("x"));
    bucket.close();
    expect(await contents()).toEqual([3, 2]);
    await one.blobs.removeLeftovers(never);
    expect(await contents()).toEqual([2, 1]);
    await one.uploads.removeAbandoned(Date.now() + DAY + HOUR);
    expect(await contents()).toEqual([1, 0]);
  });

  test("that start together agree, and one with another prefix is refused", async () => {
    const [{ store, folder }, settings] = [await newStore(), s3.settings()];
    const open = (some) => openBlobStore(store, folder, some).then((bytes) => bytes.close());
    await Promise.all([settings, settings, settings].map(open));
    const split = await newStore();
    const outcomes = await Promise.allSettled(
      [s3.settings(), s3.settings()].map(async (some) => (await openBlobStore(split.store, folder, some)).close()),
    );
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  });

  test("a store whose marker another store wrote over takes no blob, and removes none", async () => {
    const settings = s3.settings();
    const loser = await newSite(settings);
    await s3.client.deleteObject({ Bucket: settings.bucket, Key: `${settings.prefix}/berth-blobs.json` });
    const winner = await newSite(settings);
    const content = randomBytes(100);
    await winner.one.push(content);
    await expect(loser.one.push(randomBytes(100))).rejects.toThrow("blobs of another store");
    await expect(loser.one.blobs.removeLeftovers(never)).rejects.toThrow("blobs of another store");
    expect(await winner.one.has(content)).toBe(true);
  });

  test("a marker that is written late, over another replica's, locks nobody out", async () => {
    const [{ store, folder }, settings] = [await newStore(), s3.settings()];
    const open = () => openBlobStore(store, folder, settings).then((bytes) => bytes.close());
    const held = holdUp("putIfAbsent");
    const late = open();
    const wake = await held;
    await open();
    // So the late write wins, as it can on a server that checks the condition first and writes afterwards.
    await s3.client.deleteObject({ Bucket: settings.bucket, Key: `${settings.prefix}/berth-blobs.json` });
    wake();
    await expect(late.then(open)).resolves.toBeUndefined();
  });
});

describe.skipIf(NO_S3)("a registry on S3", () => {
  async function start(changes?) {
    const settings = s3.settings(changes);
    const site = await startTestRegistry(undefined, settings);
    onTestFinished(() => site.destroy());
    return { ...site, settings };
  }

  async function problemsOf(site, from?) {
    const { problems, next } = await answerStoreCheck(site.store, site.blobs.bytes, from);
    return [...problems, ...(next ? await problemsOf(site, next) : [])];
  }

  test("serves through TLS with a given authority, and a check finds a damaged object", async () => {
    const [site, layer] = [await start(s3.secure), randomLayer(100)];
    const image = await site.admin.push("a/b", newImage([layer, randomLayer(0)]), "v1");
    expect(await site.admin.pull("a/b", "v1")).toBe(image.digest);
    const part = await site.admin.expect(206, "GET", `a/b/blobs/${layer.digest}`, null, { range: "bytes=90-" });
    expect(part.body).toEqual(layer.bytes.subarray(90));
    expect(await problemsOf(site)).toEqual([]);
    const row = site.store.db.selectFrom("bucket_objects").select("key").where("digest", "=", layer.digest);
    const Key = `${site.settings.prefix}/${(await row.executeTakeFirstOrThrow()).key}`;
    await s3.client.putObject({ Bucket: site.settings.bucket, Key, Body: Buffer.alloc(100) });
    expect(await problemsOf(site)).toMatchObject([{ digest: layer.digest, why: expect.stringContaining("content") }]);
  });

  test("redirects only those who may pull, to a link that needs no credentials", async () => {
    const [site, layer] = [await start({ redirect: true }), randomLayer()];
    await site.admin.pushBlob("a/b", layer);
    await site.user("stranger", () => false).expect(401, "GET", `a/b/blobs/${layer.digest}`);
    await site.admin.expect(404, "GET", `a/other/blobs/${layer.digest}`);
    const link = String((await site.admin.expect(307, "GET", `a/b/blobs/${layer.digest}`)).headers.location);
    expect(link.startsWith(`${site.settings.endpoint}/`) && !link.includes(s3.credentials.secretAccessKey)).toBe(true);
    expect(Buffer.from(await (await fetch(link)).arrayBuffer())).toEqual(layer.bytes);
    expect((await fetch(link.split("?")[0])).status).toBe(403);
  });

  test("answers 503 while S3 is paused, blames no blob, and then goes on", async () => {
    const [site, layer] = [await start({ timeout: "2s" }), randomLayer()];
    const { admin } = site;
    const image = await admin.push("a/b", newImage(), "v1");
    const finish = withDigest(await admin.startUpload("a/b"), layer.digest);
    s3.pause();
    onTestFinished(() => s3.resume());
    const [metrics] = await Promise.all([
      admin.expect(200, "GET", "/metrics"),
      admin.expect(200, "GET", "a/b/manifests/v1"),
      admin.expect(503, "GET", `a/b/blobs/${image.blobs[0].digest}`),
      admin.expect(503, "PUT", finish, layer.bytes),
      admin.expect(503, "GET", "/readyz"),
      expect(problemsOf(site)).rejects.toThrow(BlobStoreUnavailable),
    ]);
    expect(String(metrics.body)).toMatch(/^berth_registry_free_bytes nan$/im);
    s3.resume();
    await admin.expect(201, "PUT", finish, layer.bytes);
    await admin.expect(200, "GET", "/readyz");
    expect(await admin.pull("a/b", "v1")).toBe(image.digest);
  });

  test.each([
    ["a bucket that does not exist", () => ({ bucket: "missing" }), /NoSuchBucket/],
    ["a wrong secret", () => ({ credentials: { ...s3.credentials, secretAccessKey: "wrong" } }), /403 Signature/],
    ["an unknown authority", () => ({ endpoint: s3.secure.endpoint }), /certificate/],
  ])("does not start with %s", async (_what, changes, why) => {
    const { store, folder } = await newStore();
    await expect(openBlobStore(store, folder, s3.settings(changes()))).rejects.toThrow(why);
  });

  test("does not take a prefix with blobs whose marker is gone", async () => {
    const [{ one, settings }, { store, folder }] = [await newSite(s3.settings()), await newStore()];
    await one.push(randomBytes(10));
    await s3.client.deleteObject({ Bucket: settings.bucket, Key: `${settings.prefix}/berth-blobs.json` });
    await expect(openBlobStore(store, folder, settings)).rejects.toThrow("is not empty");
    await expect(one.bytes.freeBytes()).rejects.toThrow("is gone");
  });
});
