import { execFileSync } from "node:child_process";
import {
  appendFile,
  chmod,
  lstat,
  mkdir,
  readdir,
  readFile,
  readlink,
  rename,
  symlink,
  utimes,
  writeFile,
} from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Archive, ArchiveWriter } from "./archive.ts";
import { isRebuilt } from "./data-files.ts";
import { requireContained, restoreFiles } from "./restore-files.ts";
import { FileSaver } from "./save-files.ts";
import { newPath } from "./testing/helpers.ts";

async function setUp() {
  const [source, target, archive] = [newPath(), newPath(), await ArchiveWriter.open(newPath())];
  onTestFinished(() => archive.close());
  await Promise.all([mkdir(join(source, "inner"), { recursive: true }), mkdir(target)]);
  async function save(earlier = [], leftOut = (_path) => false) {
    const saver = new FileSaver(archive, earlier, leftOut);
    await saver.save(source, "top");
    return saver;
  }
  return { source, target, archive, save };
}

test("files come back with their names, modes and times, and links as links", async () => {
  const { source, target, archive, save } = await setUp();
  const oddName = (root) => Buffer.concat([Buffer.from(`${root}/inner/é\n`), Buffer.from([0xff])]);
  await writeFile(oddName(source), "odd");
  await writeFile(join(source, "empty"), "");
  await chmod(join(source, "empty"), 0o4751);
  await symlink("/no/such/place", join(source, "link"));
  execFileSync("mkfifo", [join(source, "pipe")]);
  await chmod(join(source, "inner"), 0o1777);
  await utimes(join(source, "inner"), 1000, 1000);

  await restoreFiles(archive, (await save()).entries, target);
  const top = join(target, "top");
  expect(await readdir(top)).toEqual(["empty", "inner", "link"]);
  expect([await readFile(oddName(top), "utf8"), await readlink(join(top, "link"))]).toEqual(["odd", "/no/such/place"]);
  expect(await lstat(join(top, "empty"))).toMatchObject({ mode: 0o104751, size: 0 });
  expect(await lstat(join(top, "inner"))).toMatchObject({ mode: 0o41777, mtimeMs: 1_000_000 });
});

test("a folder that turns into a link while it is read leads nowhere else", async () => {
  const { source, save } = await setUp();
  const outside = newPath();
  await mkdir(join(outside, "deep"), { recursive: true });
  await writeFile(join(outside, "deep", "secret"), "of the host");
  await mkdir(join(source, "inner", "deep"));
  const swap = (path) => {
    if (path === "top/inner/deep")
      execFileSync("sh", ["-c", 'mv inner moved && ln -s "$0" inner', outside], { cwd: source });
    return false;
  };
  expect((await save([], swap)).entries.map(({ path }) => path)).toEqual(["top", "top/inner", "top/inner/deep"]);
});

test("a change that keeps a file's size and time is still saved", async () => {
  const { source, save } = await setUp();
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
  onTestFinished(() => vi.useRealTimers());
  const write = async (text) => {
    await writeFile(join(source, "draft"), text);
    await utimes(join(source, "draft"), 1000, 1000);
    await rename(join(source, "draft"), join(source, "file"));
  };
  const fileOf = ({ entries }) => entries.find(({ path }) => path === "top/file");
  await write("one");
  const first = await save();
  expect(fileOf(await save(first.entries))).toEqual({ ...fileOf(first), stamp: expect.any(String) });
  await write("two");
  expect(fileOf(await save(first.entries)).content).not.toEqual(fileOf(first).content);
});

test("a file that never holds still is saved as it was read, and reported", async () => {
  const { source, archive, save } = await setUp();
  await writeFile(join(source, "log"), "line\n");
  vi.spyOn(archive, "has").mockImplementation(() => appendFile(join(source, "log"), "line\n").then(() => false));
  const { entries, unsteady } = await save();
  expect(unsteady).toEqual(["top/log"]);
  await archive.check(entries.find(({ content }) => content).content);
});

test.each([
  [["elsewhere"]],
  [["top", "top/../out"]],
  [["top", "top/.."]],
  [["top", "top/link", "top/link/file"]],
  [["top", "top/link", "top/link"]],
])("a list with the files %j is refused", (paths) => {
  const entries = paths.map((path) => ({ path, mode: 0, mtimeMs: 0, linkTo: path.endsWith("link") ? "/" : undefined }));
  expect(() => requireContained(new Archive("backup"), entries, ["top"])).toThrow("is damaged");
});

test("of a node, only what volumes put there is kept", () => {
  const kept = ["", "/root", "/root/mnt/data", "/root/var/lib/mysql", "/root/data/etc"];
  const rebuilt = ["/kubelet.key", "/read-only", "/root/etc", "/root/var/lib/containerd"];
  expect([...kept, ...rebuilt].filter((path) => isRebuilt(`cluster/nodes/node1${path}`))).toEqual(rebuilt);
});
