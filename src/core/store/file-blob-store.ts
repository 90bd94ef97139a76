import { closeSync, constants, createReadStream, existsSync, openSync, renameSync, statSync } from "node:fs";
import { mkdir, readdir, rename, stat, statfs, unlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { noRoom, unlessMissing } from "#core/support/errors";
import type { BlobReader, BlobStore, ByteRange } from "./blob-store.ts";
import {
  appendToFile,
  BUFFER_BYTES,
  closing,
  copyFromFile,
  readPieces,
  readWhole,
  syncToDisk,
} from "./file-transfer.ts";

/** Uploads leave this much of the disk to the tables and the logs, so that all else goes on working. */
export const RESERVED_BYTES = 32 * 1024 * 1024;
const MEASURE_EVERY_BYTES = RESERVED_BYTES / 4;
const PRIVATE_FOLDER = { recursive: true, mode: 0o700 };
const PREFIXES = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/**
 * Blobs as `blobs/{algorithm}/{first two digits}/{hex}`, and uploads as `uploads/{id}`, under one folder. Only one
 * process may write to it, and that one takes care not to work twice at once on an upload or a digest.
 */
export class FileBlobStore implements BlobStore {
  readonly #root: string;
  readonly #uploads: Set<string>;
  readonly #foldersByAlgorithm = new Map<string, Promise<void>>();
  /** What may be written before the disk is measured again. */
  #allowance = 0;

  private constructor(root: string, uploads: string[]) {
    this.#root = root;
    this.#uploads = new Set(uploads);
  }

  static async open(root: string): Promise<FileBlobStore> {
    for (const folder of ["blobs", "uploads"]) await mkdir(join(root, folder), PRIVATE_FOLDER);
    await syncToDisk(root);
    return new FileBlobStore(root, await readdir(join(root, "uploads")));
  }

  async createUpload(id: string): Promise<void> {
    closeSync(openSync(this.#uploadPath(id), "wx", 0o600));
    this.#uploads.add(id);
  }

  async uploadSize(id: string): Promise<number | undefined> {
    return sizeOf(this.#uploadPath(id));
  }

  async appendToUpload(id: string, _size: number, content: AsyncIterable<Uint8Array>): Promise<void> {
    const file = openSync(this.#uploadPath(id), constants.O_WRONLY | constants.O_APPEND);
    await closing(file, () => appendToFile(file, content, (bytes) => this.#requireRoom(bytes)));
  }

  readUpload(id: string): AsyncIterable<Uint8Array> {
    return createReadStream(this.#uploadPath(id), { highWaterMark: BUFFER_BYTES });
  }

  async commitUpload(id: string, _size: number, digest: string): Promise<undefined> {
    await this.moveUpload(id, digest);
    await syncToDisk(dirname(blobFile(this.#root, digest)));
  }

  /** Gives an upload its digest as its name. A crash may undo that until the blob's folder is synced. */
  async moveUpload(id: string, digest: string): Promise<void> {
    const path = blobFile(this.#root, digest);
    await Promise.all([syncToDisk(this.#uploadPath(id)), this.#ensureFolders(dirname(dirname(path)))]);
    // Replacing a file frees the old one, which may take a while.
    if (existsSync(path)) await rename(this.#uploadPath(id), path);
    else renameSync(this.#uploadPath(id), path);
    this.#uploads.delete(id);
  }

  async removeUpload(id: string): Promise<void> {
    await unlink(this.#uploadPath(id)).catch(unlessMissing);
    this.#uploads.delete(id);
  }

  async listUploads(): Promise<{ id: string; touchedAt: number }[]> {
    const uploads = [];
    for (const id of await readdir(join(this.#root, "uploads"))) {
      const stats = await stat(this.#uploadPath(id)).catch(unlessMissing);
      if (stats?.isFile()) uploads.push({ id, touchedAt: stats.mtimeMs });
    }
    return uploads;
  }

  async countUploads(idPrefix: string): Promise<number> {
    return [...this.#uploads].filter((id) => id.startsWith(idPrefix)).length;
  }

  async size(digest: string): Promise<number | undefined> {
    return sizeOf(blobFile(this.#root, digest));
  }

  async open(digest: string, range?: ByteRange): Promise<BlobReader | undefined> {
    return openBlobFile(this.#root, digest, range?.start);
  }

  remove(digest: string): Promise<void> {
    return unlink(blobFile(this.#root, digest)).catch(unlessMissing);
  }

  async *list(): AsyncGenerator<string> {
    const entries = async (...folder: string[]) =>
      (await readdir(join(this.#root, "blobs", ...folder)).catch(unlessMissing)) ?? [];
    for (const algorithm of await entries()) {
      for (const prefix of await entries(algorithm)) {
        for (const hex of await entries(algorithm, prefix)) yield `${algorithm}:${hex}`;
      }
    }
  }

  async freeBytes(): Promise<number> {
    const { bavail, bsize } = await statfs(join(this.#root, "blobs"));
    return Math.max(bavail * bsize - RESERVED_BYTES, 0);
  }

  async #requireRoom(bytes: number): Promise<void> {
    if (this.#allowance < bytes) this.#allowance = Math.min(await this.freeBytes(), bytes + MEASURE_EVERY_BYTES);
    if (this.#allowance < bytes) throw noRoom();
    this.#allowance -= bytes;
  }

  /** All of an algorithm's folders are made at once, and are on disk before any blob in them is acknowledged. */
  #ensureFolders(parent: string): Promise<void> {
    const make = async () => {
      await Promise.all(PREFIXES.map((prefix) => mkdir(join(parent, prefix), PRIVATE_FOLDER)));
      await Promise.all([syncToDisk(parent), syncToDisk(dirname(parent))]);
    };
    const forget = (error: unknown) => {
      this.#foldersByAlgorithm.delete(parent);
      throw error;
    };
    const made = this.#foldersByAlgorithm.get(parent) ?? make().catch(forget);
    this.#foldersByAlgorithm.set(parent, made);
    return made;
  }

  #uploadPath(id: string): string {
    return join(this.#root, "uploads", id);
  }
}

export function blobFile(root: string, digest: string): string {
  const [algorithm = "", hex = ""] = digest.split(":");
  return join(root, "blobs", algorithm, hex.slice(0, 2), hex);
}

export function openBlobFile(root: string, digest: string, start = 0): BlobReader | undefined {
  let file: number;
  try {
    file = openSync(blobFile(root, digest), "r");
  } catch (error) {
    return unlessMissing(error);
  }
  return {
    readAll: () => closing(file, readWhole),
    pieces: () => readPieces(file, start),
    copyTo: (destination, length) =>
      closing(file, () => copyFromFile(file, destination, { start, end: start + length })),
  };
}

function sizeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}
