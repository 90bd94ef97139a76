import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { toJsonSchema } from "./json-schema.ts";
import { applyPatch, checkPatch, mergePatch } from "./patch.ts";
import { kindSchema, kubernetesSchema } from "./schema.ts";

const mergedBy = (key, items = {}) => ({
  items,
  "x-kubernetes-patch-strategy": "merge",
  "x-kubernetes-patch-merge-key": key,
});
const definitions = {
  Pod: { properties: { containers: mergedBy("name", { allOf: [{ $ref: "#/components/schemas/Container" }] }) } },
  Container: { properties: { env: mergedBy("name") } },
};
const schema = toJsonSchema(kindSchema("", { pod: kubernetesSchema("Pod"), triggers: z.array(z.object({})) }));
function patch(type, target, changes) {
  checkPatch(`application/${type}+json`, changes);
  return applyPatch(target, changes, `application/${type}+json`, schema, definitions);
}
const named = (...names) => names.map((name) => ({ name }));

describe("a strategic merge patch", () => {
  const strategic = (target, changes) => patch("strategic-merge-patch", target, changes);
  const pod = (containers, rest = {}) => ({ pod: { containers, ...rest } });

  test("merges lists by key, at any depth of a Kubernetes schema", () => {
    const target = pod([{ name: "web", image: "a", env: named("X") }, { name: "side" }]);
    const changes = pod([{ name: "web", env: [{ name: "X", value: "1" }] }]);
    expect(strategic(target, changes)).toEqual(
      pod([{ name: "web", image: "a", env: [{ name: "X", value: "1" }] }, { name: "side" }]),
    );
  });

  test("replaces a list that has no merge key", () => {
    expect(strategic({ triggers: named("a") }, { triggers: named("b") })).toEqual({ triggers: named("b") });
  });

  test("deletes and replaces items", () => {
    const target = pod(named("a", "b"));
    expect(strategic(target, pod([{ name: "a", $patch: "delete" }]))).toEqual(pod(named("b")));
    expect(strategic(target, pod([{ name: "c" }, { $patch: "replace" }]))).toEqual(pod(named("c")));
  });

  test("orders as asked, and leaves other writers' items where they were", () => {
    const changes = pod(named("new"), { "$setElementOrder/containers": named("b", "a", "new") });
    expect(strategic(pod(named("theirs", "a", "b")), changes)).toEqual(pod(named("theirs", "b", "a", "new")));
  });

  test("treats finalizers as a set", () => {
    const changes = { metadata: { finalizers: ["c", "a"], "$deleteFromPrimitiveList/finalizers": ["b"] } };
    const { metadata } = strategic({ metadata: { finalizers: ["a", "b"] } }, changes);
    expect(metadata.finalizers.toSorted()).toEqual(["a", "c"]);
  });

  test("keeps only the retained keys, and drops nulls", () => {
    const changes = { pod: { $retainKeys: ["kept", "added"], added: { gone: null } } };
    expect(strategic({ pod: { kept: 1, dropped: 2 } }, changes)).toEqual({ pod: { kept: 1, added: {} } });
  });

  test("refuses an item with no key", () => {
    expect(() => strategic({}, pod([{ image: "a" }]))).toThrow('lacks its key "name"');
  });

  test("applied twice, gives what it gave once", () => {
    const container = fc.record({ name: fc.constantFrom(..."abcd"), image: fc.constantFrom("x", "y") });
    const pods = fc.uniqueArray(container, { selector: ({ name }) => name }).map((containers) => pod(containers));
    const check = (target, changes) => {
      const once = strategic(target, changes);
      expect(once.pod.containers).toEqual(expect.arrayContaining(changes.pod.containers));
      expect(strategic(once, changes)).toEqual(once);
    };
    fc.assert(fc.property(pods, pods, check), { seed: 1, numRuns: 500 });
  });
});

test("a merge patch replaces lists, merges objects and deletes with null", () => {
  expect(mergePatch({ a: { b: 1, c: 2 }, list: [1] }, { a: { b: null, d: 3 }, list: [2] })).toEqual({
    a: { c: 2, d: 3 },
    list: [2],
  });
});

describe("a JSON patch", () => {
  test("names the operation that failed", () => {
    const operations = [
      { op: "add", path: "/b", value: 2 },
      { op: "test", path: "/a", value: 2 },
    ];
    expect(() => patch("json-patch", { a: 1 }, operations)).toThrow("operation 2 of the JSON patch (test /a) failed");
  });

  test("cannot grow without bound by copying", () => {
    const doubling = Array.from({ length: 60 }, (_, index) => ({ op: "copy", from: "/a", path: `/a/${index}` }));
    expect(() => patch("json-patch", { a: { text: "x".repeat(100) } }, doubling)).toThrow("it copies more than");
  });
});

test("any patch of any type is applied or refused as the caller's mistake, and changes no other object", () => {
  const keys = fc.constantFrom("pod", "containers", "name", "env", "__proto__", "constructor", "0", "-");
  const directives = fc.constantFrom(
    "$patch",
    "$retainKeys",
    "$setElementOrder/containers",
    "$deleteFromPrimitiveList/env",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 5 },
      fc.constantFrom(null, 1, "a", "delete", "replace"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.array(fc.tuple(fc.oneof(keys, keys, directives), tie("value")), { maxLength: 3 }).map(Object.fromEntries),
    ),
  }));
  const pointer = fc.array(keys, { maxLength: 4 }).map((steps) => steps.map((step) => `/${step}`).join(""));
  const op = fc.constantFrom("add", "remove", "replace", "move", "copy", "test", "_get", "toString");
  const patches = fc.oneof(
    fc.tuple(
      fc.constant("json-patch"),
      fc.array(fc.oneof(value, fc.record({ op, path: pointer, from: pointer, value }))),
    ),
    fc.tuple(fc.constantFrom("merge-patch", "strategic-merge-patch"), value),
    fc.tuple(fc.constant("strategic-merge-patch"), fc.record({ pod: fc.record({ containers: value }) })),
  );
  const original = () => ({ pod: { containers: [{ name: "a", env: named("x") }] } });
  const check = ([type, changes]) => {
    const target = original();
    try {
      patch(type, target, changes);
    } catch (error) {
      expect(["BadRequest", "Invalid"], error.stack).toContain(error.reason);
    }
    expect(target).toEqual(original());
    expect([Object.keys(Object.prototype), Object.keys(Object), Object.keys(Array)]).toEqual([[], [], []]);
  };
  fc.assert(fc.property(patches, check), { seed: 1, numRuns: 3000 });
});
