import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fetchBinary } from "./binary.ts";
import { serveBuild, testWorkshop } from "./testing/test-workshop.ts";

test("it asks again until the upload is there", async () => {
  const { shop } = await testWorkshop({});
  const replies = [[503], [200, "content"]];
  await serveBuild(shop, () => replies.shift());
  await fetchBinary(shop, { asFile: "app.jar" });
  expect(await readFile(join(shop.source, "app.jar"), "utf8")).toBe("content");
});

test("a refusal gives the server's words, and the file cannot be put elsewhere", async () => {
  const { shop } = await testWorkshop({});
  const replies = [
    [404, '{"message": "the upload is gone"}'],
    [200, ""],
  ];
  await serveBuild(shop, () => replies.shift());
  await expect(fetchBinary(shop, {})).rejects.toThrow("404: the upload is gone");
  await expect(fetchBinary(shop, { asFile: "../app.jar" })).rejects.toThrow("leads out");
});
