import { createHash } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { type FileHandle, lstat, open, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { forEachConcurrently } from "#core/support/concurrency";
import { SECOND } from "#core/support/duration";
import { hasCode } from "#core/support/errors";
import type { ArchiveWriter } from "./archive.ts";
import { bytesOf, type FileEntry } from "./file-entry.ts";
import type { BackupObject } from "./manifest.ts";

const READ_NO_LINK = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
const FILES_AT_ONCE = 8;
const TRIES = 3;
/** A newer file gets no stamp, since it may change again within one tick of the file system's clock. */
const SETTLED_AFTER_MS = 2 * SECOND;

/** Copies trees of files that pods may be changing. No link is followed, not even one that appears meanwhile. */
export class FileSaver {
  /** Each folder comes before what is in it. */
  readonly entries: FileEntry[] = [];
  /** The files that changed each time that they were read. */
  readonly unsteady: string[] = [];
  readonly #archive: ArchiveWriter;
  readonly #earlier: Map<string, FileEntry>;
  readonly #leftOut: (path: string) => boolean;

  constructor(archive: ArchiveWriter, earlier: FileEntry[], leftOut: (path: string) => boolean) {
    this.#archive = archive;
    this.#earlier = new Map(earlier.map((entry) => [entry.path, entry]));
    this.#leftOut = leftOut;
  }

  /** Saves whatever is at `source` under the name `path`. Sockets, pipes and devices hold no data, and are left out. */
  async save(source: string, path: string): Promise<void> {
    const stats = await unlessGone(lstat(bytesOf(source)));
    if (!stats || this.#leftOut(path)) return;
    if (stats.isSymbolicLink()) {
      const linkTo = await unlessGone(readlink(bytesOf(source), "latin1"));
      if (linkTo !== undefined) this.entries.push({ ...describe(path, stats), linkTo });
    } else if (stats.isFile() || stats.isDirectory()) {
      const handle = await unlessGone(open(bytesOf(source), READ_NO_LINK));
      if (handle) await this.#saveOpen(handle, source, path).finally(() => handle.close());
    }
  }

  async #saveOpen(handle: FileHandle, source: string, path: string): Promise<void> {
    const stats = await handle.stat();
    if (stats.isFile()) return this.#saveFile(handle, path, stats);
    if (!stats.isDirectory()) return;
    this.entries.push(describe(path, stats));
    // Read through its descriptor, a folder cannot be swapped for a link meanwhile. Pods run only on Linux.
    const folder = process.platform === "linux" ? `/proc/self/fd/${handle.fd}` : source;
    const names = (await unlessGone(readdir(bytesOf(folder), "latin1"))) ?? [];
    const inner: string[] = [];
    const saveOne = (name: string) => this.save(join(folder, name), `${path}/${name}`);
    await forEachConcurrently(names, FILES_AT_ONCE, async (name) => {
      if ((await unlessGone(lstat(bytesOf(join(folder, name)))))?.isDirectory()) inner.push(name);
      else await saveOne(name);
    });
    for (const name of inner) await saveOne(name);
  }

  async #saveFile(handle: FileHandle, path: string, stats: Stats, tries = TRIES): Promise<void> {
    const stamp = Date.now() - stats.ctimeMs > SETTLED_AFTER_MS ? stampOf(stats) : undefined;
    const earlier = this.#earlier.get(path);
    const known = stamp && earlier?.stamp === stamp ? earlier.content : undefined;
    const content = known && (await this.#archive.has(known)) ? known : await this.#copy(handle, stats.size);
    const after = await handle.stat();
    if (stampOf(after) !== stampOf(stats)) {
      if (tries > 1) return this.#saveFile(handle, path, after, tries - 1);
      this.unsteady.push(bytesOf(path).toString());
    }
    this.entries.push({ ...describe(path, stats), content, stamp });
  }

  /** Reading a file twice costs less than writing what the backup already has. */
  async #copy(handle: FileHandle, length: number): Promise<BackupObject> {
    const hash = createHash("sha256");
    for await (const bytes of contentOf(handle, length)) hash.update(bytes);
    const object: BackupObject = { digest: `sha256:${hash.digest("hex")}`, size: length };
    return (await this.#archive.has(object)) ? object : this.#archive.add(contentOf(handle, length));
  }
}

async function* contentOf(handle: FileHandle, length: number): AsyncGenerator<Buffer> {
  for (let position = 0; position < length; ) {
    const buffer = Buffer.allocUnsafe(Math.min(length - position, 512 * 1024));
    const { bytesRead } = await handle.read({ buffer, position });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

function describe(path: string, { mode, uid, gid, mtimeMs }: Stats): FileEntry {
  return { path, mode: mode & 0o7777, uid, gid, mtimeMs };
}

function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return [ino, size, mtimeMs, ctimeMs].join();
}

/** Undefined if the file was removed meanwhile, or replaced by something of another type. */
function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (!hasCode(error, "ENOENT", "ENOTDIR", "ELOOP", "EINVAL", "ENXIO")) throw error;
    return undefined;
  });
}
