// Git LFS keeps a small pointer in the repository in place of each large file. None may reach an image unnoticed.

import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { chunks, groupBy } from "#core/support/collections";
import { Failure, messageOf } from "#core/support/errors";
import type { Git } from "./git-access.ts";
import { resolveInside } from "./paths.ts";
import { runLogged } from "./programs.ts";
import type { Workspace } from "./workspace.ts";

/** Git settings that make a checkout fetch every large file or fail, whatever `.lfsconfig` excludes. */
export const LFS_FILTER = {
  "filter.lfs.process": "git-lfs filter-process",
  "filter.lfs.required": "true",
  "lfs.fetchinclude": "",
  "lfs.fetchexclude": "",
  "lfs.skipdownloaderrors": "false",
};

/** The specification keeps a pointer under 1024 bytes, and its hash alone makes it longer than 64. */
const POINTER_BYTES = { min: 64, max: 1024 };
const POINTER = /^version \S+(?:git-lfs|hawser|git-media)\S+\s+(?:ext-.*\s+)*oid sha256:[0-9a-f]{64}\s+size \d+\s*$/;
const PATHS_AT_ONCE = 200;
const LISTED_PATHS = 5;

interface Pointer {
  file: string;
  /** The folder of the clone or the submodule that has it. */
  repository: string;
}

/** Replaces the pointers in a clone's context directory, each from the LFS server of its own repository. */
export async function fetchLargeFiles(workspace: Workspace, git: Git): Promise<void> {
  for (const [repository, pointers] of groupBy(await findPointers(workspace), (one) => one.repository)) {
    const gitThere: Git = (...args) => git("-C", repository, ...args);
    const files = pointers.map(({ file }) => file);
    const { lfs: tracked = [], unspecified = [] } = await byFilter(gitThere, files);
    if (tracked.length > 0) {
      workspace.log.say(`Fetching from Git LFS: ${listed(workspace, tracked)}`);
      await gitThere("lfs", "version").catch(() => {
        throw new Failure("it has files in Git LFS, and the builder image was made without git-lfs");
      });
      await checkOut(workspace, gitThere, tracked, LFS_FILTER).catch((error: unknown) => {
        throw new Failure(`cannot fetch from Git LFS: ${messageOf(error)}`);
      });
    }
    const left = tracked.filter(isPointer);
    if (left.length > 0) throw new Failure(`Git LFS gave only a pointer for ${listed(workspace, left)}`);
    if (unspecified.length > 0) await tryUntracked(workspace, gitThere, unspecified);
  }
}

/** A pointer that `.gitattributes` does not mention is a large file if the server has it, and otherwise only text. */
async function tryUntracked(workspace: Workspace, git: Git, files: string[]): Promise<void> {
  const attributes = await workspace.write("git/attributes", "* filter=lfs\n");
  const settings = { ...LFS_FILTER, "lfs.skipdownloaderrors": "true", "core.attributesFile": attributes };
  await checkOut(workspace, git, files, settings).catch(() => checkOut(workspace, git, files, {}));
  const left = files.filter(isPointer);
  if (left.length === 0) return;
  workspace.log.say(
    `warning: these look like Git LFS pointers, and stay as they are, since .gitattributes does not track them and ` +
      `they could not be fetched: ${listed(workspace, left)}`,
  );
}

/** Throws if an upload has LFS pointers: it has no remote to fetch from, and may lack its `.gitattributes`. */
export async function refusePointers(workspace: Workspace): Promise<void> {
  const files = (await findPointers(workspace)).map(({ file }) => file);
  if (files.length === 0) return;
  // Not the upload's own `.git`, whose settings could name programs to run.
  const env = { GIT_DIR: join(workspace.scratch, "upload.git"), GIT_WORK_TREE: workspace.source, GIT_TEMPLATE_DIR: "" };
  const git: Git = (...args) => runLogged(workspace.log, "git", args, { cwd: workspace.source, env, capture: true });
  await git("init", "--quiet", "--initial-branch=main");
  const { lfs = [], unspecified = [] } = await byFilter(git, files);
  if (lfs.length + unspecified.length === 0) return;
  throw new Failure(
    `the upload has Git LFS pointers in place of files: ${listed(workspace, [...lfs, ...unspecified])}. ` +
      `Run "git lfs install" and "git lfs pull" where it is made. For a file that is meant to be a pointer, ` +
      `add "PATH -filter" to .gitattributes`,
  );
}

/** Fetches large files by `git checkout`: `git lfs pull` has followed links out of a clone (CVE-2025-26625). */
async function checkOut(
  workspace: Workspace,
  git: Git,
  files: string[],
  settings: Record<string, string>,
): Promise<void> {
  for (const file of files) await rm(file, { force: true });
  const flags = Object.entries(settings).flatMap(([key, value]) => ["-c", `${key}=${value}`]);
  const list = await workspace.write("git/large-files", files.join("\0"));
  const paths = [`--pathspec-from-file=${list}`, "--pathspec-file-nul"];
  await git(...flags, "--literal-pathspecs", "checkout", "--quiet", ...paths);
}

/** Files by the value of their attribute `filter`. */
async function byFilter(git: Git, files: string[]): Promise<Record<string, string[] | undefined>> {
  const filters = new Map<string, string>();
  for (const some of chunks(files, PATHS_AT_ONCE)) {
    const fields = (await git("check-attr", "-z", "filter", "--", ...some)).split("\0");
    for (const [index, file] of some.entries()) filters.set(file, fields[3 * index + 2] ?? "unspecified");
  }
  return Object.fromEntries(groupBy(files, (file) => filters.get(file)));
}

async function findPointers({ source, job }: Workspace): Promise<Pointer[]> {
  // A later step says what is wrong with a context directory.
  const context = await resolveInside(source, job.order.source.contextDir ?? "").catch(() => source);
  const pointers: Pointer[] = [];
  const folders = [{ folder: source, above: source }];
  for (const { folder, above } of folders) {
    const entries = readdirSync(folder, { withFileTypes: true });
    const repository = entries.some(({ name }) => name === ".git") ? folder : above;
    for (const entry of entries.filter(({ name }) => name !== ".git")) {
      const path = join(folder, entry.name);
      // A name that is not UTF-8 cannot be passed back to the file system as text.
      if (entry.isDirectory() && !entry.name.includes("\uFFFD")) folders.push({ folder: path, above: repository });
      else if (path.startsWith(context + sep) && isPointer(path)) pointers.push({ file: path, repository });
    }
  }
  return pointers;
}

function isPointer(file: string): boolean {
  const stats = lstatSync(file, { throwIfNoEntry: false });
  const fits = stats?.isFile() && stats.size > POINTER_BYTES.min && stats.size < POINTER_BYTES.max;
  return Boolean(fits) && POINTER.test(readFileSync(file, "latin1"));
}

function listed({ source }: Workspace, files: string[]): string {
  const names = files.slice(0, LISTED_PATHS).map((file) => relative(source, file));
  return names.join(", ") + (files.length > names.length ? ` and ${files.length - names.length} more` : "");
}
