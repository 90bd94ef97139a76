import { createHash, randomUUID } from "node:crypto";
import { chmod, mkdir, readdir, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import type { Digest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import { blobFile, FileBlobStore, openBlobFile } from "#core/store/file-blob-store";
import { syncToDisk } from "#core/store/file-transfer";
import { forEachConcurrently } from "#core/support/concurrency";
import { Failure, UsageError } from "#core/support/errors";
import { readIfPresent, writeAtomically } from "#core/support/files";
import { linesOf } from "#core/support/lines";
import { type Lock, tryLock } from "#core/support/lock";
import { verified } from "#runtime/registry-client/verified";
import { type BackupManifest, type BackupObject, DamagedBackup, formatManifest, parseManifest } from "./manifest.ts";

// A backup is a manifest, and a folder of files that are named by their digests. A new backup adds the files that are
// missing, replaces the manifest in one step, and only then removes what only the old one needed.

const MANIFEST = "berth-backup.json";
const LOCK = "berth-backup.lock";
const SYNCS_AT_ONCE = 4;
const LIST_BATCH_CHARS = 64 * 1024;

/** Reads a backup's folder. It writes nothing there, so a backup can be on read-only media. */
export class Archive {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = resolve(folder);
  }

  async findManifest(): Promise<BackupManifest | undefined> {
    const text = await readIfPresent(join(this.folder, MANIFEST));
    return text === undefined ? undefined : parseManifest(text, this.folder);
  }

  async manifest(): Promise<BackupManifest> {
    const manifest = await this.findManifest();
    if (!manifest) throw new Failure(`there is no finished backup in ${this.folder}`);
    return manifest;
  }

  /** Streams an object, and throws before the end unless its size and digest are right. */
  async *read(object: BackupObject): AsyncGenerator<Buffer> {
    const file = relative(this.folder, blobFile(this.folder, object.digest));
    const reader = openBlobFile(this.folder, object.digest);
    if (!reader) throw new DamagedBackup(this.folder, `${file} is missing`);
    try {
      yield* verified(reader.pieces(), object);
    } catch (error) {
      throw error instanceof RegistryError ? new DamagedBackup(this.folder, `${file} has the wrong content`) : error;
    }
  }

  async check(object: BackupObject): Promise<void> {
    for await (const _ of this.read(object));
  }

  /** The items of a list that `addList` wrote. None is yielded until the whole list has been verified. */
  async *readList<T>(list: BackupObject): AsyncGenerator<T> {
    await this.check(list);
    // The reader gets the pipeline's error.
    const text = pipeline(Readable.from(this.read(list)), createGunzip(), () => undefined);
    for await (const line of linesOf(text)) yield JSON.parse(line);
  }
}

/** Writes a backup into a folder. The previous backup there stays whole until `commit`. */
export class ArchiveWriter extends Archive {
  /** How many bytes were written that the folder did not have. */
  added = 0;
  readonly #objects: FileBlobStore;
  readonly #lock: Lock;

  private constructor(folder: string, objects: FileBlobStore, lock: Lock) {
    super(folder);
    this.#objects = objects;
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
      const objects = await FileBlobStore.open(folder);
      for (const { id } of await objects.listUploads()) await objects.removeUpload(id);
      return new ArchiveWriter(folder, objects, lock);
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  async has({ digest, size }: BackupObject): Promise<boolean> {
    return (await this.#objects.size(digest)) === size;
  }

  /** Adds an object. With `expected`, content of another size or digest is refused. */
  async add(content: AsyncIterable<Buffer>, expected?: BackupObject): Promise<BackupObject> {
    const [uploadId, hash] = [randomUUID(), createHash("sha256")];
    let size = 0;
    async function* measured(): AsyncGenerator<Buffer> {
      for await (const bytes of content) {
        size += bytes.length;
        hash.update(bytes);
        yield bytes;
      }
    }
    await this.#objects.createUpload(uploadId);
    try {
      await this.#objects.appendToUpload(uploadId, 0, expected ? verified(content, expected) : measured());
      const object = expected ?? { digest: `sha256:${hash.digest("hex")}` as const, size };
      if (!(await this.has(object))) this.added += object.size;
      await this.#objects.moveUpload(uploadId, object.digest);
      return object;
    } catch (error) {
      await this.#objects.removeUpload(uploadId);
      throw error;
    }
  }

  /** Adds a list as one object: gzipped JSON lines. */
  addList(items: AsyncIterable<unknown> | Iterable<unknown>): Promise<BackupObject> {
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

  async commit(manifest: BackupManifest, needed: Set<Digest>): Promise<void> {
    // Also the folders that only an interrupted backup has added to.
    const folders = new Set([...needed].map((digest) => dirname(blobFile(this.folder, digest))));
    await forEachConcurrently([...folders], SYNCS_AT_ONCE, syncToDisk);
    await writeAtomically(join(this.folder, MANIFEST), formatManifest(manifest));
    await syncToDisk(this.folder);
    for await (const digest of this.#objects.list())
      if (!needed.has(digest as Digest)) await this.#objects.remove(digest);
  }

  close(): void {
    this.#lock.release();
  }
}
