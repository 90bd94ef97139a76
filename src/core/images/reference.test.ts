import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Failure } from "#core/support/errors";
import { digestOf } from "./digest.ts";
import { formatReference, parseReference } from "./reference.ts";
import { INTERNAL_REGISTRY, RegistryNames } from "./registry-names.ts";

const digest = digestOf("image");

describe("parseReference", () => {
  test.each([
    ["app", { path: "app" }],
    ["team/app:v1", { path: "team/app", tag: "v1" }],
    ["localhost/app", { registry: "localhost", path: "app" }],
    ["app:5000", { path: "app", tag: "5000" }],
    ["Host.Example:5000/a/b/c", { registry: "host.example:5000", path: "a/b/c" }],
    [`[::1]:5000/app:v1@${digest}`, { registry: "[::1]:5000", path: "app", tag: "v1", digest }],
  ])("reads %s", (text, expected) => expect(parseReference(text)).toEqual(expected));

  test.each(["", " ", "team/App", "app:", "app:-x", "app@sha256:abc", "a//b", "https://host/app", "a".repeat(256)])(
    "refuses %j",
    (text) => expect(() => parseReference(text)).toThrow("is not an image reference"),
  );

  test("either refuses a text, or reads what it then writes the same way", () => {
    const piece = fc.constantFrom("a", "b1", "Z", ".", "-", "_", "/", ":", "@", "5000", "localhost", digest);
    const check = (pieces) => {
      let reference: ReturnType<typeof parseReference>;
      try {
        reference = parseReference(pieces.join(""));
      } catch (error) {
        return void expect(error).toBeInstanceOf(Failure);
      }
      const written = formatReference(reference);
      expect(written.toLowerCase()).toBe(pieces.join("").toLowerCase());
    };
    fc.assert(fc.property(fc.array(piece, { maxLength: 8 }), check), { seed: 1, numRuns: 2000 });
  });
});

describe("RegistryNames", () => {
  const names = new RegistryNames({
    internal: INTERNAL_REGISTRY,
    published: "127.0.0.1:8443",
    others: ["registry.example.test"],
  });
  const app = { project: "tools", stream: "app" };

  test.each([
    INTERNAL_REGISTRY,
    "docker-registry.default.svc:5000",
    "127.0.0.1:8443",
    "localhost:8443",
    "registry.example.test",
    "registry.example.test:443",
  ])("%s is this registry", (host) => {
    expect(names.localize(parseReference(`${host}/tools/app`))).toEqual({ ...app, tag: "latest" });
    expect(names.findIn(`--image=${host}/tools/app:v1@${digest},`)).toEqual([{ ...app, tag: "v1", digest }]);
  });

  test.each(["127.0.0.1:8444", "my-registry.example.test", "registryxexample.test"])("%s is another", (host) => {
    expect(names.localize(parseReference(`${host}/tools/app`))).toBeUndefined();
    expect(names.findIn(`${host}/tools/app`)).toEqual([]);
  });
});
