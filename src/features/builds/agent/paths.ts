import { lstat, mkdir, readFile, realpath, rm } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { Failure, hasCode, unlessMissing } from "#core/support/errors";
import { decodeText } from "#core/support/files";

// The source may have links to anywhere, and the pod has secrets. So every path in the source goes through here.

/** The real path of `path` in the folder `root`, which must be real itself. It need not exist. */
export async function resolveInside(root: string, path: string): Promise<string> {
  const real = await resolveLinks(join(root, path));
  if (!real || !(real + sep).startsWith(root + sep)) throw new Failure(`${path} leads out of the source's folder`);
  return real;
}

/** The real path, or undefined if a link on the way is dangling. */
async function resolveLinks(path: string): Promise<string | undefined> {
  try {
    return await realpath(path);
  } catch (error) {
    if (!hasCode(error, "ENOENT")) throw error;
    if (await lstat(path).catch(() => undefined)) return undefined;
    const parent = await resolveLinks(dirname(path));
    return parent && join(parent, basename(path));
  }
}

/** Makes room for a new file or link, and gives its path. A link that is there is removed, not followed. */
export async function clearPath(root: string, path: string): Promise<string> {
  if (["", ".", ".."].includes(basename(path))) throw new Failure(`"${path}" is not the name of a file`);
  const folder = await resolveInside(root, dirname(path));
  await mkdir(folder, { recursive: true });
  const target = join(folder, basename(path));
  await rm(target, { force: true });
  return target;
}

export async function readBytesInside(root: string, path: string): Promise<Buffer | undefined> {
  return resolveInside(root, path).then<Buffer>(readFile).catch(unlessMissing);
}

export async function readTextInside(root: string, path: string): Promise<string | undefined> {
  const bytes = await readBytesInside(root, path);
  return bytes && decodeText(bytes);
}
