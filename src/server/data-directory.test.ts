import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DataDirectory } from "./data-directory.ts";

async function emptyDirectory() {
  const root = await mkdtemp(join(tmpdir(), "berth-data-"));
  onTestFinished(() => rm(root, { recursive: true, force: true }));
  return new DataDirectory(root);
}

test("deleting removes a directory that Berth made", async () => {
  const data = await emptyDirectory();
  await data.claim();
  await data.delete();
  expect(existsSync(data.root)).toBe(false);
});

test("deleting leaves the user's own files", async () => {
  const data = await emptyDirectory();
  await writeFile(join(data.root, "notes.txt"), "mine");
  await data.claim();
  expect(await data.delete()).toEqual(["notes.txt"]);
});

test("a directory with someone else's bin is neither claimed nor deleted", async () => {
  const data = await emptyDirectory();
  await mkdir(data.path("bin"));
  await expect(data.claim()).rejects.toThrow("is not Berth's, and already has bin");
  await expect(data.delete()).rejects.toThrow("Berth did not make");
  expect(await readdir(data.root)).toEqual(["bin"]);
});
