import { afterAll, expect, test } from "vitest";
import { findRepository, type Repository } from "#core/images/repositories";
import { restoreImage } from "#core/images/restore";
import { putSpecTags, readSpecTags } from "#core/images/spec-tags";
import { type StoredStream, streamTable } from "#core/images/streams";
import { readHistory } from "#core/images/tags";
import { unpaced } from "#core/support/pace";
import { startTestRegistry } from "./testing/test-registry.ts";
import { type Content, descriptorOf, newImage, newIndex, randomLayer } from "./testing/wire-client.ts";

const site = await startTestRegistry();
const { admin } = site;
afterAll(() => site.destroy());

const repositoryOf = async (stream: string) =>
  (await findRepository(site.store.db, { project: "a", projectUid: "uid-a", stream })) as Repository;
const streamOf = async (name: string) =>
  (await streamTable.get(site.store.db, { namespace: "a", name })) as StoredStream;

function markPruned({ digest }: Content): Promise<unknown> {
  return site.store.write(({ db, now }) =>
    db
      .updateTable("repository_images")
      .set({ state: "pruned", trashed_at: now })
      .where("digest", "=", digest)
      .execute(),
  );
}

test("a deleted tag leaves its image, and resolves only while something names it", async () => {
  const image = await admin.push("a/tag", newImage(), "v1");
  await admin.pull("a/tag", "v1");
  await site.hold("prod", "by-tag", { project: "a", stream: "tag", tag: "v1" });
  await admin.expect(202, "DELETE", "a/tag/manifests/v1");
  expect(await admin.send("DELETE", "a/tag/manifests/v1")).toMatchObject({ status: 404, code: "MANIFEST_UNKNOWN" });
  expect((await admin.json("a/tag/tags/list")).tags).toEqual([]);
  expect(await admin.pull("a/tag", "v1")).toBe(image.digest);
  await site.hold("prod", "by-tag");
  await admin.expect(404, "GET", "a/tag/manifests/v1");
  await admin.pull("a/tag", image.digest);
});

test("a deleted manifest takes its tags and its revisions, in its own repository only", async () => {
  const image = newImage();
  for (const tag of ["v1", "latest"]) await admin.push("a/gone", image, tag);
  const newer = await admin.push("a/gone", newImage(), "latest");
  await admin.push("a/copy", image, "v1");
  const repository = await repositoryOf("gone");
  await site.store.write((tx) => putSpecTags(tx, repository, [{ tag: { name: "latest" } }, { tag: { name: "v1" } }]));
  for (const reference of ["v1", image.digest]) await admin.pull("a/gone", reference);

  await admin.expect(202, "DELETE", `a/gone/manifests/${image.digest}`);
  for (const reference of ["v1", image.digest]) await admin.expect(404, "GET", `a/gone/manifests/${reference}`);
  await admin.expect(404, "DELETE", `a/gone/manifests/${image.digest}`);
  expect(await streamOf("gone")).toMatchObject({ metadata: { generation: 2 } });
  expect(await readSpecTags(site.store.db, repository, unpaced)).toMatchObject([{ tag: { name: "latest" } }]);
  expect(await readHistory(site.store.db, repository)).toMatchObject([{ digest: newer.digest }]);
  await admin.pull("a/copy", "v1");
});

test("a hold protects all that its image reaches, and is named only to those who may see it", async () => {
  const layer = randomLayer();
  const child = await admin.push("a/held", newImage([layer]));
  const index = await admin.push("a/held", newIndex([child]), "v1");
  const signature = await admin.push("a/held", newImage([randomLayer()], { subject: descriptorOf(child) }));
  await site.hold("prod", "web", { project: "a", stream: "held", digest: index.digest });
  const member = site.user("member", ({ namespace }) => namespace === "a");

  const paths = [...[signature, index, child].map(({ digest }) => `manifests/${digest}`), `blobs/${layer.digest}`];
  for (const path of paths) {
    expect((await admin.expect(409, "DELETE", `a/held/${path}`)).message).toContain("held by Deployment prod/web");
    const { message } = await member.expect(409, "DELETE", `a/held/${path}`);
    expect(message).toContain("something that you may not see");
    expect(message).not.toMatch(/prod|web/);
  }
  await admin.pull("a/held", child.digest);
  await site.hold("prod", "web");
  for (const path of paths) await member.expect(202, "DELETE", `a/held/${path}`);
  expect((await admin.json(`a/held/referrers/${child.digest}`)).manifests).toEqual([]);
});

test("the parts of a live image stay, and go in order", async () => {
  const layer = randomLayer();
  const child = await admin.push("a/order", newImage([layer]));
  const index = await admin.push("a/order", newIndex([child]));
  expect((await admin.expect(409, "DELETE", `a/order/manifests/${child.digest}`)).message).toContain(index.digest);
  expect((await admin.expect(409, "DELETE", `a/order/blobs/${layer.digest}`)).message).toContain(child.digest);
  await admin.pull("a/order", child.digest);
  for (const { digest } of [index, child]) await admin.expect(202, "DELETE", `a/order/manifests/${digest}`);
  await admin.expect(202, "DELETE", `a/order/blobs/${layer.digest}`);
  for (const method of ["GET", "HEAD", "DELETE"]) await admin.expect(404, method, `a/order/blobs/${layer.digest}`);
  for (const manifest of [index, child]) expect((await admin.putManifest("a/order", manifest)).status).toBe(400);

  const repository = await repositoryOf("order");
  await site.store.write((tx) => restoreImage(tx, repository, index.digest, { user: "admin", via: "restore" }));
  expect(await admin.pull("a/order", child.digest)).toBe(child.digest);
});

test("a pull of a pruned index cannot bring back a deleted child", async () => {
  const child = await admin.push("a/pruned", newImage());
  const index = await admin.push("a/pruned", newIndex([child]));
  await markPruned(index);
  await admin.expect(202, "DELETE", `a/pruned/manifests/${child.digest}`);
  for (const { digest } of [index, child]) await admin.expect(404, "GET", `a/pruned/manifests/${digest}`);
});

test("a pruned image that is held keeps its blobs", async () => {
  const layer = randomLayer();
  const image = await admin.push("a/late", newImage([layer]));
  await markPruned(image);
  await site.hold("prod", "late", { project: "a", stream: "late", digest: image.digest });
  await admin.expect(409, "DELETE", `a/late/blobs/${layer.digest}`);
});

test("nothing is deleted while the holds cannot be seen", async () => {
  const [image, loose] = [await admin.push("a/blind", newImage()), randomLayer()];
  await admin.pushBlob("a/blind", loose);
  site.controls.blindTo = "pods";
  for (const path of [`manifests/${image.digest}`, `blobs/${loose.digest}`]) {
    expect((await admin.expect(503, "DELETE", `a/blind/${path}`)).message).toBe(
      "nothing was deleted: cannot list pods",
    );
    await admin.expect(200, "GET", `a/blind/${path}`);
  }
  site.controls.blindTo = "";
});
