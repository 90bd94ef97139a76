import {
  closeSync,
  createReadStream,
  fdatasync,
  fstatSync,
  fsync,
  openSync,
  read,
  readFile,
  readFileSync,
  statSync,
  writev,
  writevSync,
} from "node:fs";
import type { Readable, Writable } from "node:stream";
import { promisify } from "node:util";
import { awaitedLater } from "#core/support/concurrency";
import { noRoom } from "#core/support/errors";
import type { ByteRange } from "./blob-store.ts";

// Both directions keep the disk and the network busy at once, in a bounded amount of memory. What the kernel
// answers from its caches is called directly, since a trip to the thread pool costs many times as much.

export const BUFFER_BYTES = 512 * 1024;
/** Limits a batch, since a body of tiny pieces would take far more memory than it has bytes. */
const MAX_PIECES = 1024;
const SMALL_BYTES = 64 * 1024;
const SYNC_EVERY_BYTES = 16 * 1024 * 1024;

const [readAt, writePieces] = [promisify(read), promisify(writev)];
const [syncAll, syncData] = [promisify(fsync), promisify(fdatasync)];

export async function closing<T>(file: number, work: (file: number) => Promise<T>): Promise<T> {
  try {
    return await work(file);
  } finally {
    closeSync(file);
  }
}

export async function syncToDisk(path: string): Promise<void> {
  if (process.platform !== "win32") return closing(openSync(path, "r"), syncAll);
  // Windows syncs only a file that is open for writing. A folder's entries are in its file system's journal.
  if (statSync(path).isFile()) await closing(openSync(path, "r+"), syncAll);
}

export async function readWhole(file: number): Promise<Buffer> {
  return fstatSync(file).size <= SMALL_BYTES ? readFileSync(file) : promisify(readFile)(file);
}

/** The stream closes the file. Its buffers are no larger than the file, since most blobs are small. */
export function readPieces(file: number, start: number): Readable {
  return createReadStream("", { fd: file, start, highWaterMark: Math.min(fstatSync(file).size + 1, BUFFER_BYTES) });
}

/** Sends a large file to the disk while it arrives, so that little is left to wait for at its end. */
export async function appendToFile(
  file: number,
  content: AsyncIterable<Uint8Array>,
  requireRoom: (bytes: number) => Promise<void>,
): Promise<void> {
  let syncing: Promise<void> | undefined;
  let unsynced = 0;
  try {
    await writeInBatches(content, async (pieces, bytes) => {
      await requireRoom(bytes);
      const isSmall = bytes <= SMALL_BYTES;
      const written = isSmall ? writevSync(file, pieces) : (await writePieces(file, pieces)).bytesWritten;
      // A write that the disk cuts short reports no error.
      if (written < bytes) throw noRoom();
      unsynced += bytes;
      if (unsynced < SYNC_EVERY_BYTES) return;
      await syncing;
      syncing = awaitedLater(syncData(file));
      unsynced = 0;
    });
  } finally {
    await syncing;
  }
}

/** Reads into one buffer while the other is being sent, which is three times as fast as a piped stream. */
export async function copyFromFile(file: number, destination: Writable, { start, end }: ByteRange): Promise<void> {
  const buffers: Buffer[] = [];
  let sending: Promise<Error | null | undefined> | undefined;
  let sent: (failure?: Error | null) => void = () => undefined;
  // A connection that has closed calls no write's callback.
  destination.once("close", () => sent(new Error("the reader left")));
  for (let position = start, turn = 0; position < end; turn = 1 - turn) {
    const length = Math.min(BUFFER_BYTES, end - position);
    const buffer = buffers[turn] ?? Buffer.allocUnsafe(length);
    buffers[turn] = buffer;
    const { bytesRead } = await readAt(file, buffer, 0, length, position);
    if (bytesRead === 0) throw new Error(`the blob's file ends after ${position} bytes`);
    const failure = await sending;
    if (failure || destination.destroyed) throw failure ?? new Error("the reader left");
    sending = new Promise((resolve) => {
      sent = resolve;
      destination.write(buffer.subarray(0, bytesRead), resolve);
    });
    position += bytesRead;
  }
}

/**
 * Gathers one batch while the last is being written. Whatever goes wrong, no write is under way when this ends,
 * and what arrived before a cut is written.
 */
async function writeInBatches(
  content: AsyncIterable<Uint8Array>,
  write: (pieces: Uint8Array[], bytes: number) => Promise<void>,
): Promise<void> {
  let [pieces, bytes]: [Uint8Array[], number] = [[], 0];
  let writing: Promise<void> | undefined;
  async function flush(): Promise<void> {
    await writing;
    if (bytes === 0) return;
    writing = awaitedLater(write(pieces, bytes));
    [pieces, bytes] = [[], 0];
  }
  try {
    for await (const piece of content) {
      pieces.push(piece);
      bytes += piece.length;
      if (bytes >= BUFFER_BYTES || pieces.length === MAX_PIECES) await flush();
    }
  } finally {
    await flush();
    await writing;
  }
}
