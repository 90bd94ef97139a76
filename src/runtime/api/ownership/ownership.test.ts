import fc from "fast-check";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { pathOf } from "#core/kinds/objects";
import { TestServer } from "#server/testing/test-server";
import { ImageStreams } from "#services/streams/schemas";
import { childPath, fromFieldsV1, toFieldsV1 } from "./fields.ts";

test("a set of paths survives the FieldsV1 format", () => {
  const path = fc.array(fc.constantFrom("f:a", "f:ab", 'k:{"name":"."}', 'v:"a"'), { minLength: 1, maxLength: 4 });
  const paths = fc.uniqueArray(path.map((steps) => steps.reduce(childPath, "")));
  const check = (set) => void expect(fromFieldsV1(toFieldsV1(set)).sort()).toEqual(set.toSorted());
  fc.assert(fc.property(paths, check), { seed: 1, numRuns: 300 });
});

describe("server-side apply", async () => {
  const server = await TestServer.start();
  const { kube } = server;
  afterAll(() => server.destroy());

  const key = { namespace: "", name: "app" };
  beforeEach(async () => {
    key.namespace = await server.newProject();
  });

  const apply = (fieldManager, { labels = undefined, ...spec }, query = {}) =>
    kube.request("PATCH", pathOf(ImageStreams, key), {
      contentType: "application/apply-patch+yaml",
      query: { fieldManager, ...query },
      body: { apiVersion: "image.openshift.io/v1", kind: "ImageStream", metadata: { name: "app", labels }, spec },
    });
  const tagNames = ({ spec }) => spec.tags?.map(({ name }) => name);
  const local = { lookupPolicy: { local: true } };

  test("creates the object, records the owner, and changes nothing the second time", async () => {
    const config = { labels: { a: "1" }, tags: [{ name: "v1" }] };
    const created = await apply("git", config);
    expect(created.metadata.managedFields).toEqual([
      {
        manager: "git",
        operation: "Apply",
        apiVersion: "image.openshift.io/v1",
        time: expect.any(String),
        fieldsType: "FieldsV1",
        fieldsV1: {
          "f:metadata": { "f:labels": { "f:a": {} } },
          "f:spec": { "f:tags": { 'k:{"name":"v1"}': { ".": {}, "f:name": {} } } },
        },
      },
    ]);
    expect(await apply("git", config)).toEqual(created);
  });

  test("removes what a manager stops applying, unless another wants it too", async () => {
    await apply("git", { labels: { mine: "1", shared: "1" }, tags: [{ name: "mine" }, { name: "shared" }], ...local });
    await apply("other", { labels: { shared: "1" }, tags: [{ name: "shared" }, { name: "theirs" }] });
    const after = await apply("git", {});
    expect(after.metadata.labels).toEqual({ shared: "1" });
    expect(tagNames(after)).toEqual(["shared", "theirs"]);
    expect(after.spec.lookupPolicy.local).toBe(false);
  });

  test("names a conflict with another applier, and takes the field when forced", async () => {
    await apply("git", local);
    const wanted = { lookupPolicy: { local: false } };
    await expect(apply("other", wanted)).rejects.toMatchObject({
      code: 409,
      details: {
        causes: [{ reason: "FieldManagerConflict", message: 'conflict with "git"', field: ".spec.lookupPolicy.local" }],
      },
    });
    const forced = await apply("other", wanted, { force: true });
    expect(forced.metadata.managedFields.map(({ manager }) => manager)).toEqual(["other"]);
  });

  test("an ordinary patch takes the fields that it changes", async () => {
    await apply("git", { labels: { a: "1", b: "1" } });
    await kube.patch(ImageStreams, key, { metadata: { labels: { a: "2" } } });
    await expect(apply("git", { labels: { a: "1", b: "1" } })).rejects.toThrow(
      'conflict with "berth": .metadata.labels.a',
    );
    expect((await apply("git", {})).metadata.labels).toEqual({ a: "2" });
  });

  test("a dry run creates nothing", async () => {
    expect(await apply("git", local, { dryRun: "All" })).toMatchObject({ spec: local });
    expect(await kube.find(ImageStreams, key)).toBeUndefined();
  });

  test("refuses a nameless manager, a repeated item and a missing namespace", async () => {
    await expect(apply(undefined, {})).rejects.toThrow("needs a fieldManager");
    await expect(apply("git", { tags: [{ name: "a" }, { name: "a" }] })).rejects.toThrow(
      '.spec.tags[name="a"] is given twice',
    );
    key.namespace = "nowhere";
    await expect(apply("git", {})).rejects.toThrow('namespaces "nowhere" not found');
  });
});
