import { Kysely } from "kysely";
import { expect, test } from "vitest";
import { putSpecTags, readSpecTags } from "#core/images/spec-tags";
import { streamTable } from "#core/images/streams";
import { migrate } from "#core/store/migrate";
import { postgresDialect } from "#core/store/postgres/dialect";
import { openScratch } from "#core/store/schema";
import { postgresInsteadOf } from "#core/store/testing/test-store";
import { toJson } from "#core/support/json";
import { unpaced } from "#core/support/pace";
import { joinStream, splitStream } from "./stream-parts.ts";

const name = { project: "dev", stream: "app" };
const owned = (...tags) => Object.fromEntries(tags.map((tag) => [`k:{"name":"${tag}"}`, { ".": {}, "f:name": {} }]));
const STREAM = {
  metadata: {
    namespace: "dev",
    name: "app",
    managedFields: [
      { manager: "git", operation: "Apply", fieldsV1: { "f:spec": { "f:tags": owned("alias", "import") } } },
      {
        manager: "oc",
        operation: "Update",
        fieldsV1: { "f:spec": { "f:lookupPolicy": {}, "f:tags": { ".": {}, ...owned("import") } } },
      },
    ],
  },
  spec: {
    lookupPolicy: { local: true },
    tags: [
      { name: "alias", from: { kind: "ImageStreamTag", name: "import" } },
      { name: "bare" },
      { name: "copy", from: { kind: "ImageStreamTag", namespace: "prod", name: "app:v" } },
      { name: "import", from: { kind: "DockerImage", name: "a/b" }, generation: 3, referencePolicy: { type: "Local" } },
      { name: "long-alias", from: { kind: "ImageStreamTag", namespace: "dev", name: "app:bare" } },
      { name: "reference", from: { kind: "DockerImage", name: "a/b" }, reference: true },
    ],
  },
};

test("a stream is joined as it was split, and its object says nothing of any tag", async () => {
  const parts = await splitStream(STREAM, unpaced);
  expect(JSON.stringify(parts.stream)).not.toMatch(/alias|import/);
  expect(toJson(await joinStream(parts, unpaced))).toEqual(STREAM);
});

async function storeOfFormat(format) {
  const url = await postgresInsteadOf(":memory:");
  if (!url) return openScratch(":memory:", format);
  const db = new Kysely({ dialect: postgresDialect(url) });
  await db.transaction().execute((transaction) => migrate(transaction, "test", format));
  return db;
}

test.each([5, 6])("a stream of format %i is migrated to what a write of it would store", async (format) => {
  const db = await storeOfFormat(format);
  const key = { resource: streamTable.resource, namespace: "dev", name: "app" };
  await db
    .insertInto("objects")
    .values({ ...key, revision: 1, body: JSON.stringify(STREAM) })
    .execute();
  await db.transaction().execute((transaction) => migrate(transaction, "test"));
  const parts = { stream: await streamTable.get(db, key), tags: await readSpecTags(db, name, unpaced) };
  expect(parts).toEqual(toJson(await splitStream(STREAM, unpaced)));

  const rows = () => db.selectFrom("spec_tags").selectAll().orderBy("name").execute();
  const migrated = await rows();
  await putSpecTags({ db, now: 0 }, name, parts.tags);
  expect(await rows()).toEqual(migrated);
  await db.destroy();
});
