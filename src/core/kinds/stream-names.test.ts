import { expect, test } from "vitest";
import { parseStreamImage, parseStreamTag, withDefaultTag } from "./stream-names.ts";

test.each([
  ["app:v1", undefined, "app", "v1"],
  ["app", undefined, "app", "latest"],
  ["app:", undefined, "app", ""],
  ["app:v1:more", undefined, "app", "v1:more"],
  ["v1", "own", "own", "v1"],
  ["app:v1", "own", "app", "v1"],
])("the tag %s, read in the stream %s", (name, own, stream, tag) => {
  expect(parseStreamTag(name, own)).toEqual({ stream, tag });
});

test.each([
  ["app@sha256:ab", "own", "app", "sha256:ab"],
  ["sha256:ab", "own", "own", "sha256:ab"],
  ["sha256:ab", undefined, "", "sha256:ab"],
  ["more@app@sha256:ab", undefined, "app", ""],
])("the image %s, read in the stream %s", (name, own, stream, digest) => {
  expect(parseStreamImage(name, own)).toEqual({ stream, digest });
});

test("only a name with no colon gains the default tag", () => {
  expect(["app", "app:v1", "app:"].map(withDefaultTag)).toEqual(["app:latest", "app:v1", "app:"]);
});
