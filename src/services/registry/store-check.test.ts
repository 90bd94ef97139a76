import { rm, truncate, writeFile } from "node:fs/promises";
import { afterEach, beforeEach, expect, test } from "vitest";
import type { StoreProblem } from "#core/images/fsck";
import { answerStoreCheck } from "./store-check.ts";
import { startTestRegistry, type TestRegistry } from "./testing/test-registry.ts";
import { descriptorOf, newImage, newIndex, randomLayer } from "./testing/wire-client.ts";

const layer = randomLayer(100);
const image = newImage([layer]);
const index = newIndex([image]);
const harmed = [
  { image: `a/one@${image.digest}`, tags: [], inTrash: false },
  { image: `a/two@${image.digest}`, tags: ["v2"], inTrash: false },
  { image: `a/one@${index.digest}`, tags: ["v1"], inTrash: false },
];

let site: TestRegistry;
beforeEach(async () => {
  site = await startTestRegistry();
  await site.admin.push("a/one", image);
  await site.admin.push("a/one", index, "v1");
  await site.admin.push("a/two", image, "v2");
  const foreign = { ...descriptorOf(randomLayer()), urls: ["https://layers.test/a"] };
  await site.admin.push("a/sound", newImage([], { layers: [foreign] }, "sha512"));
});
afterEach(() => site.destroy());

async function check(from?: string): Promise<StoreProblem[]> {
  const { problems, next } = await answerStoreCheck(site.store, site.blobs.bytes, from);
  return [...problems, ...(next ? await check(next) : [])] as StoreProblem[];
}

test("a sound store has no problems, and a damaged blob names each image that it harms", async () => {
  expect(await check()).toEqual([]);
  const file = site.blobFile(layer.digest);
  for (const [damage, why] of [
    [() => writeFile(file, Buffer.alloc(100)), "its content has the digest"],
    [() => truncate(file, 10), "it has 10 bytes, not 100"],
    [() => rm(file), "its bytes are missing"],
  ] as const) {
    await damage();
    const problem = { kind: "blob", digest: layer.digest, why: expect.stringContaining(why), images: harmed };
    expect(await check()).toEqual([problem]);
  }
});

test("a manifest that does not match its digest is found", async () => {
  await site.store.db.updateTable("images").set({ manifest: index.bytes }).where("digest", "=", image.digest).execute();
  expect(await check()).toMatchObject([{ kind: "manifest", digest: image.digest, images: harmed }]);
});

test("tables that disagree with a manifest or a tag are found", async () => {
  const { db } = site.store;
  const { id } = await db.selectFrom("repositories").select("id").where("stream", "=", "two").executeTakeFirstOrThrow();
  await db.deleteFrom("repository_blobs").where("repository_id", "=", id).where("digest", "=", layer.digest).execute();
  expect(await check()).toMatchObject([{ why: `its repository does not have ${layer.digest}`, images: [harmed[1]] }]);
  await db.deleteFrom("repository_images").where("repository_id", "=", id).execute();
  await db.deleteFrom("image_parts").where("image", "=", index.digest).execute();
  expect(await check()).toMatchObject([
    { kind: "tag", why: expect.stringContaining("a/two:v2") },
    { kind: "manifest", digest: index.digest, why: expect.stringContaining("do not know that it needs") },
  ]);
});

test("bytes that a crash left with no row are removed, and no others", async () => {
  const orphan = randomLayer();
  await writeFile(site.blobFile(orphan.digest), orphan.bytes);
  await site.blobs.removeLeftovers(new AbortController().signal);
  expect(await site.blobs.bytes.size(orphan.digest)).toBeUndefined();
  expect(await check()).toEqual([]);
});
