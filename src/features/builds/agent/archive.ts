import { createReadStream, createWriteStream } from "node:fs";
import { link, lstat, mkdir, open, symlink, utimes } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { pipeline as connect } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { extract } from "tar-stream";
import yauzl from "yauzl";
import { Failure, messageOf } from "#core/support/errors";
import { clearPath, resolveInside } from "./paths.ts";

/** The most that an archive may hold once it is unpacked. */
export const ARCHIVE_LIMITS = { bytes: 4 * 2 ** 30, entries: 500_000 };

interface Entry {
  name: string;
  type: string;
  mode: number;
  size: number;
  modified?: Date;
  linkTo: string;
  content: AsyncIterable<unknown>;
}

const MAX_LINK_BYTES = 4096;

/** Unpacks a tar, gzipped tar or zip archive. Nothing in it can write outside `root`, by its name or through a link. */
export async function unpack(file: string, root: string, limits = ARCHIVE_LIMITS): Promise<void> {
  const total = { bytes: 0, entries: 0 };
  try {
    for await (const entry of await entriesOf(file)) {
      total.bytes += entry.size;
      if (total.bytes > limits.bytes) throw new Failure(`it is over ${limits.bytes / 2 ** 20} MiB unpacked`);
      if (++total.entries > limits.entries) throw new Failure(`it has over ${limits.entries} files`);
      await extractEntry(entry, root);
    }
  } catch (error) {
    const hint = total.entries === 0 ? ". Is it a tar, gzipped tar or zip file?" : "";
    throw new Failure(`cannot unpack the archive: ${messageOf(error)}${hint}`);
  }
}

async function extractEntry({ name, type, mode, modified, linkTo, content }: Entry, root: string): Promise<unknown> {
  if (isAbsolute(name) || name.split("/").includes("..")) throw new Failure(`${name} leads out of the source's folder`);
  if (type === "directory") return mkdir(await resolveInside(root, name), { recursive: true });
  if (type === "symlink") return symlink(linkTo, await clearPath(root, name));
  if (type === "link") {
    const original = await resolveInside(root, linkTo);
    if (!(await lstat(original)).isFile()) throw new Failure(`${name} is a hard link to something that is no file`);
    return link(original, await clearPath(root, name));
  }
  if (type !== "file") throw new Failure(`${name} is a ${type}; only files, folders and links are unpacked`);
  const path = await clearPath(root, name);
  await pipeline(content, createWriteStream(path, { flags: "wx", mode: (mode & 0o777) | 0o600 }));
  return modified && utimes(path, modified, modified);
}

async function entriesOf(file: string): Promise<AsyncIterable<Entry>> {
  const handle = await open(file);
  const { buffer: start } = await handle.read(Buffer.alloc(4)).finally(() => handle.close());
  const signature = start.toString("hex");
  if (["504b0304", "504b0506"].includes(signature)) return zipEntries(file);
  return tarEntries(file, signature.startsWith("1f8b"));
}

async function* tarEntries(file: string, isGzipped: boolean): AsyncGenerator<Entry> {
  const tar = extract();
  // A failure destroys the last stream, which ends the loop.
  connect([createReadStream(file), ...(isGzipped ? [createGunzip()] : []), tar], () => undefined);
  for await (const content of tar) {
    const { name, type, mode = 0o644, size = 0, mtime: modified, linkname } = content.header;
    const header = { name, type: type ?? "file of an unknown type", mode, size, modified, linkTo: linkname ?? "" };
    // A pipeline hangs on a tar-stream entry that has already failed, whereas the entry's iterator throws.
    yield { ...header, content: { [Symbol.asyncIterator]: () => content[Symbol.asyncIterator]() } };
    content.resume();
  }
}

/** yauzl checks each entry against its declared size, so the limits can trust that size. */
async function* zipEntries(file: string): AsyncGenerator<Entry> {
  const zip = await yauzl.openPromise(file);
  for await (const entry of zip.eachEntry()) {
    const { fileName: name, uncompressedSize: size } = entry;
    const mode = entry.externalFileAttributes >>> 16 || 0o644;
    const isLink = (mode & 0o170000) === 0o120000 && size <= MAX_LINK_BYTES;
    const content = await zip.openReadStreamPromise(entry);
    const type = name.endsWith("/") ? "directory" : isLink ? "symlink" : "file";
    const linkTo = type === "file" ? "" : await text(content);
    yield { name, type, mode, size, modified: entry.getLastModDate(), linkTo, content };
  }
}
