import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fetchBinary } from "./binary.ts";
import { serveBuild, testWorkspace } from "./testing/test-workspace.ts";

test("it asks again until it has the whole upload", async () => {
  const { workspace } = await testWorkspace({});
  const replies = [[503], [429], [200, "a part that is cut off", 100], [200, "content"]];
  await serveBuild(workspace, () => replies.shift());
  await fetchBinary(workspace, { asFile: "app.jar" });
  expect(await readFile(join(workspace.source, "app.jar"), "utf8")).toBe("content");
});

test("a refusal gives the server's words, and the file cannot be put elsewhere", async () => {
  const { workspace } = await testWorkspace({});
  const replies = [
    [404, '{"message": "the upload is gone"}'],
    [200, ""],
  ];
  await serveBuild(workspace, () => replies.shift());
  await expect(fetchBinary(workspace, {})).rejects.toThrow("404: the upload is gone");
  await expect(fetchBinary(workspace, { asFile: "../app.jar" })).rejects.toThrow("leads out");
});
