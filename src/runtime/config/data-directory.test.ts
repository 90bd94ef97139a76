import { existsSync } from "node:fs";
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "#core/support/testing/scratch";
import { DataDirectory } from "./data-directory.ts";

const emptyDirectory = () => new DataDirectory(scratchFolder());

test("deleting removes a directory that Berth made", async () => {
  const data = emptyDirectory();
  await data.claim();
  await data.delete();
  expect(existsSync(data.root)).toBe(false);
});

test("deleting leaves the user's own files", async () => {
  const data = emptyDirectory();
  await writeFile(join(data.root, "notes.txt"), "mine");
  await data.claim();
  expect(await data.delete()).toEqual(["notes.txt"]);
});

test("a directory with someone else's bin is neither claimed nor deleted", async () => {
  const data = emptyDirectory();
  await mkdir(data.path("bin"));
  await expect(data.claim()).rejects.toThrow("is not Berth's, and already has bin");
  await expect(data.delete()).rejects.toThrow("Berth did not make");
  expect(await readdir(data.root)).toEqual(["bin"]);
});

test("a folder of logs that was removed is made again", async () => {
  const data = emptyDirectory();
  await data.claim();
  await rm(data.path("logs"), { recursive: true });
  await data.claim();
  expect(await readdir(data.path("logs"))).toEqual([]);
});
