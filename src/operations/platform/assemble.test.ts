import { execFileSync } from "node:child_process";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { parseManifest } from "#core/images/manifest";
import { assembleImage, type ImageRecipe } from "./assemble.ts";

const files = {
  "/bin/app": { content: "#!", executable: true },
  "/bin/alias": { linkTo: "app" },
  "/tmp": { scratch: true },
} as const;
const recipe: ImageRecipe = { layers: [files], config: { Cmd: ["app"] } };

test("the digest depends on the files and the configuration, not on their order", async () => {
  const { digest } = await assembleImage(recipe);
  const reordered = Object.fromEntries(Object.entries(files).reverse());
  expect((await assembleImage({ ...recipe, layers: [reordered] })).digest).toBe(digest);
  expect((await assembleImage({ ...recipe, config: { Cmd: ["alias"] } })).digest).not.toBe(digest);
});

test("tar reads a layer, with its implied folders and no time in it", async () => {
  const image = await assembleImage(recipe);
  const [input] = await Promise.all(parseManifest(image.manifest).layers.map((layer) => buffer(image.openBlob(layer))));
  const listing = execFileSync("tar", ["-tvzf", "-"], { input, encoding: "utf8", env: { ...process.env, TZ: "UTC" } });
  expect(listing.trim().split("\n")).toEqual([
    expect.stringMatching(/^drwxr-xr-x .*1970.* bin\/?$/),
    expect.stringMatching(/^l.* bin\/alias -> app$/),
    expect.stringMatching(/^-rwxr-xr-x .*1970.* bin\/app$/),
    expect.stringMatching(/^drwxrwxrwt .* tmp\/?$/),
  ]);
});
