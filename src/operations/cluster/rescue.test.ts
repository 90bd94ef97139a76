import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { readEvents } from "#core/images/history";
import { purgeImage } from "#core/images/purge";
import { listRepositories } from "#core/images/repositories";
import { type ImageFixture, image, index } from "#core/images/testing/content";
import { RegistryClient } from "#runtime/registry-client/client";
import { startTestRegistry, type TestRegistry } from "#services/registry/testing/test-registry";
import { rescue } from "./rescue.ts";

const leaked = image(["base", "secret"]);
const [BASE, SECRET] = [digestOf("base"), digestOf("secret")];

let site: TestRegistry;
let registry: RegistryClient;
const cache = () => join(site.root, "node");

beforeEach(async () => {
  site = await startTestRegistry();
  registry = new RegistryClient(new URL(site.url).host, { insecure: true, token: "admin" });
  await mkdir(join(cache(), "sha256"), { recursive: true });
});
afterEach(() => registry.close().then(site.destroy));

async function putOnNode({ bytes, blobs, children }: ImageFixture) {
  for (const one of [bytes, ...blobs]) await writeFile(join(cache(), ...digestOf(one).split(":")), one);
  for (const child of children) await putOnNode(child);
}

async function push({ digest, mediaType, bytes, blobs }: ImageFixture) {
  for (const blob of blobs) await registry.putBlob("a/app", { digest: digestOf(blob), size: blob.length }, () => blob);
  await registry.putManifest("a/app", digest, mediaType, bytes);
}

async function pushAndDestroy(content: ImageFixture) {
  await push(content);
  await site.store.write((tx) => purgeImage(tx, content.digest, { user: "alice", via: "test" }));
  await site.blobs.collect();
}

function rescueInto(repository, { digest }: ImageFixture, blobs?) {
  return rescue({ registry, db: site.store.db, stores: new Map([["node1", cache()]]) }, { repository, digest, blobs });
}

const storedBlobs = () => site.store.db.selectFrom("blobs").select("digest").execute();

test.each([
  ["the image", leaked, leaked.digest],
  ["an index that contains it", index([image(["other"]), leaked]), leaked.digest],
  ["another image with its layer", image(["fresh", "secret"]), SECRET],
])("nothing is pushed of %s, to any repository, once an image was destroyed", async (_, wanted, digest) => {
  await pushAndDestroy(leaked);
  await putOnNode(wanted);
  for (const repository of ["a/app", "b/copy"])
    expect(await rescueInto(repository, wanted)).toMatchObject({ nodes: [], destroyed: { digest, user: "alice" } });
  expect(await storedBlobs()).toEqual([]);
});

test("where the history has only the manifest, a node's copy of it names the layers", async () => {
  const relative = image(["secret"]);
  await pushAndDestroy(leaked);
  await site.store.write(({ db }) => db.deleteFrom("image_events").where("action", "=", "blob-purged").execute());
  await Promise.all([putOnNode(leaked), putOnNode(relative)]);
  expect((await rescueInto("a/app", leaked)).destroyed?.digest).toBe(leaked.digest);
  expect((await rescueInto("a/app", relative)).destroyed?.digest).toBe(SECRET);
  expect(await storedBlobs()).toEqual([]);
});

test("a layer that stayed for another image is restored, and so is an image on top of it", async () => {
  const [sound, lost] = [image(["base", "sound"]), image(["base", "lost"])];
  await push(sound);
  await pushAndDestroy(leaked);
  await Promise.all([leaked, sound, lost].map(putOnNode));
  await rm(site.blobFile(BASE));
  expect(await rescueInto("a/app", sound, [BASE])).toEqual({ nodes: ["node1"], missing: [] });
  expect(await site.blobs.bytes.size(BASE)).toBe(4);
  expect(await rescueInto("a/app", lost)).toEqual({ nodes: ["node1"], missing: [] });
  expect((await registry.getManifest("a/app", lost.digest)).bytes).toEqual(lost.bytes);
});

test("an image that was pushed again after it was destroyed is mended like any other", async () => {
  await pushAndDestroy(leaked);
  await Promise.all([push(leaked), putOnNode(leaked)]);
  await rm(site.blobFile(SECRET));
  expect(await rescueInto("a/app", leaked, [SECRET])).toEqual({ nodes: ["node1"], missing: [] });
});

test("a stream's history shows the destroyed image, and not its blobs", async () => {
  await pushAndDestroy(leaked);
  const [repository] = await listRepositories(site.store.db);
  expect(await readEvents(site.store.db, repository, {}, 10)).toMatchObject([{ digest: leaked.digest }]);
});
