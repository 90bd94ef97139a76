import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { mapConcurrently } from "#core/support/concurrency";
import { outputOf } from "#core/support/subprocess";
import { scratchFolder } from "#core/support/testing/scratch";
import manifest from "../../../package.json" with { type: "json" };
import { runtimeFiles } from "./packages.ts";

async function installed(packages) {
  const root = scratchFolder();
  for (const [folder, fields] of Object.entries(packages)) {
    await mkdir(join(root, folder), { recursive: true });
    await writeFile(join(root, folder, "package.json"), JSON.stringify(fields));
  }
  return root;
}

test("packages that were installed beside it go inside, and a second version goes under what needs it", async () => {
  const root = await installed({
    "node_modules/app": {
      dependencies: { a: "1", b: "1" },
      devDependencies: { c: "1" },
      optionalDependencies: { d: "1" },
    },
    "node_modules/a": { dependencies: { b: "2" } },
    "node_modules/a/node_modules/b": {},
    "node_modules/b": { dependencies: { a: "1" } },
    "node_modules/c": {},
  });
  const files = await runtimeFiles(join(root, "node_modules/app"), ["package.json"]);
  expect([...files].map(([place, file]) => [dirname(place), relative(root, dirname(file))])).toEqual([
    [".", "node_modules/app"],
    ["node_modules/a", "node_modules/a"],
    ["node_modules/b", "node_modules/b"],
    ["node_modules/a/node_modules/b", "node_modules/a/node_modules/b"],
  ]);
});

test("a package that is missing is named", async () => {
  const root = await installed({ ".": { dependencies: { "not-there": "1" } } });
  await expect(runtimeFiles(root, ["package.json"])).rejects.toThrow("the package not-there");
});

test("every package of Berth's loads from the copy, which has nothing for development", {
  timeout: 120_000,
}, async () => {
  const [copy, files] = [
    scratchFolder(),
    await runtimeFiles(fileURLToPath(new URL("../../..", import.meta.url)), ["package.json"]),
  ];
  await mapConcurrently([...files], 16, async ([place, file]) => {
    await mkdir(dirname(join(copy, place)), { recursive: true });
    await copyFile(file, join(copy, place));
  });
  // The root module of @exodus/bytes only throws.
  const entries = Object.keys(manifest.dependencies).map((name) =>
    name === "@exodus/bytes" ? `${name}/encoding-lite.js` : name,
  );
  const imports = ["reflect-metadata", ...entries].map((name) => `await import("${name}");`);
  const useSqlite = `console.log(new (await import("better-sqlite3")).default(":memory:").open);`;
  const code = [...imports, useSqlite].join("\n");
  expect(await outputOf(process.execPath, ["--input-type=module", "--eval", code], { cwd: copy })).toBe("true\n");
  expect(
    [...files.keys()].filter((place) => /^node_modules\/(vitest|typescript|react)\/|\.d\.ts$|sqlite3\.c$/.test(place)),
  ).toEqual([]);
});
