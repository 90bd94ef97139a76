import { createHash, randomUUID } from "node:crypto";
import { chmod, mkdir, readdir, writeFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import type { Digest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import { blobFile, FileBlobStore, openBlobFile } from "#core/store/file-blob-store";
import { syncToDisk } from "#core/store/file-transfer";
import { Failure, UsageError } from "#core/support/errors";
import { readIfPresent, writeAtomically } from "#core/support/files";
import { linesOf } from "#core/support/lines";
import { type Lock, tryLock } from "#core/support/lock";
import { verified } from "#runtime/registry-client/verified";
import { DamagedBackup, formatManifest, type Manifest, type Piece, parseManifest } from "./manifest.ts";

// A backup is a manifest, and a heap of files that are named by their digests. A new backup adds the files that are
// missing, replaces the manifest in one step, and only then removes what the old one alone needed.

const MANIFEST = "berth-backup.json";
const LOCK = "berth-backup.lock";
const LIST_BATCH_CHARS = 64 * 1024;

/** Reading changes nothing, so a backup can be on read-only media. */
export class Archive {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = resolve(folder);
  }

  async findManifest(): Promise<Manifest | undefined> {
    const text = await readIfPresent(join(this.folder, MANIFEST));
    return text === undefined ? undefined : parseManifest(text, this.folder);
  }

  async manifest(): Promise<Manifest> {
    const manifest = await this.findManifest();
    if (!manifest) throw new Failure(`there is no finished backup in ${this.folder}`);
    return manifest;
  }

  /** It throws before the end unless every byte is right. */
  async *read(piece: Piece): AsyncGenerator<Buffer> {
    const file = relative(this.folder, blobFile(this.folder, piece.digest));
    const reader = openBlobFile(this.folder, piece.digest);
    if (!reader) throw new DamagedBackup(this.folder, `${file} is missing`);
    try {
      yield* verified(reader.pieces(), piece);
    } catch (error) {
      throw error instanceof RegistryError ? new DamagedBackup(this.folder, `${file} has the wrong content`) : error;
    }
  }

  async check(piece: Piece): Promise<void> {
    for await (const _ of this.read(piece));
  }

  /** The items of a list, none of which is given unless all are sound. */
  async *readList<T>(list: Piece): AsyncGenerator<T> {
    await this.check(list);
    // The reader gets the pipeline's error.
    const text = pipeline(Readable.from(this.read(list)), createGunzip(), () => undefined);
    for await (const line of linesOf(text)) yield JSON.parse(line);
  }
}

/** A backup that is being made. The one before it stays whole until `commit`. */
export class ArchiveWriter extends Archive {
  /** How many bytes it has written. */
  added = 0;
  readonly #heap: FileBlobStore;
  readonly #lock: Lock;

  private constructor(folder: string, heap: FileBlobStore, lock: Lock) {
    super(folder);
    this.#heap = heap;
    this.#lock = lock;
  }

  static async open(folder: string): Promise<ArchiveWriter> {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const entries = (await readdir(folder)).filter((name) => name !== "lost+found");
    if (entries.length > 0 && !entries.includes(LOCK) && !entries.includes(MANIFEST))
      throw new UsageError(`${folder} is neither empty nor a backup; name a folder of its own`);
    await chmod(folder, 0o700);
    if (!entries.includes(LOCK)) await writeFile(join(folder, LOCK), "", { flag: "a", mode: 0o600 });
    const lock = tryLock(join(folder, LOCK));
    if (!lock) throw new Failure(`another backup is being made in ${folder}`);
    try {
      const heap = await FileBlobStore.open(folder);
      for (const { id } of await heap.listUploads()) await heap.removeUpload(id);
      return new ArchiveWriter(folder, heap, lock);
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  async has({ digest, size }: Piece): Promise<boolean> {
    return (await this.#heap.size(digest)) === size;
  }

  /** With `expected`, other content is refused. */
  async add(content: AsyncIterable<Buffer>, expected?: Piece): Promise<Piece> {
    const [draft, hash] = [randomUUID(), createHash("sha256")];
    let size = 0;
    async function* measured(): AsyncGenerator<Buffer> {
      for await (const bytes of content) {
        size += bytes.length;
        hash.update(bytes);
        yield bytes;
      }
    }
    await this.#heap.createUpload(draft);
    try {
      await this.#heap.appendToUpload(draft, 0, expected ? verified(content, expected) : measured());
      const piece = expected ?? { digest: `sha256:${hash.digest("hex")}` as const, size };
      if (!(await this.has(piece))) this.added += piece.size;
      await this.#heap.commitUpload(draft, piece.size, piece.digest);
      return piece;
    } finally {
      await this.#heap.removeUpload(draft);
    }
  }

  /** As JSON, an item a line, in gzip. */
  addList(items: AsyncIterable<unknown> | Iterable<unknown>): Promise<Piece> {
    async function* batches(): AsyncGenerator<string> {
      let batch = "";
      for await (const item of items) {
        batch += `${JSON.stringify(item)}\n`;
        if (batch.length < LIST_BATCH_CHARS) continue;
        yield batch;
        batch = "";
      }
      yield batch;
    }
    return this.add(pipeline(Readable.from(batches()), createGzip(), () => undefined));
  }

  async commit(manifest: Manifest, needed: Set<Digest>): Promise<void> {
    await writeAtomically(join(this.folder, MANIFEST), formatManifest(manifest));
    await syncToDisk(this.folder);
    for await (const digest of this.#heap.list()) if (!needed.has(digest as Digest)) await this.#heap.remove(digest);
  }

  close(): void {
    this.#lock.release();
  }
}
