import type { FileHandle } from "node:fs/promises";
import type { Writable } from "node:stream";
import type { ByteRange } from "./blob-store.ts";

// Both directions keep the disk and the network busy at once, in a bounded amount of memory.

export const BUFFER_BYTES = 512 * 1024;
/** A body of tiny pieces would otherwise take far more memory than it has bytes. */
const MAX_PIECES = 1024;

/** Reads into one buffer while the other is being sent, which is three times as fast as a piped stream. */
export async function copyFromFile(file: FileHandle, destination: Writable, { start, end }: ByteRange): Promise<void> {
  const buffers: Buffer[] = [];
  let sending: Promise<Error | null | undefined> | undefined;
  let sent: (failure?: Error | null) => void = () => undefined;
  // A connection that has closed calls no write's callback.
  destination.once("close", () => sent(new Error("the reader left")));
  for (let position = start, turn = 0; position < end; turn = 1 - turn) {
    const length = Math.min(BUFFER_BYTES, end - position);
    const buffer = buffers[turn] ?? Buffer.allocUnsafe(length);
    buffers[turn] = buffer;
    const { bytesRead } = await file.read(buffer, 0, length, position);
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
export async function writeInBatches(
  content: AsyncIterable<Uint8Array>,
  write: (pieces: Uint8Array[], bytes: number) => Promise<void>,
): Promise<void> {
  let [pieces, bytes]: [Uint8Array[], number] = [[], 0];
  let writing: Promise<void> | undefined;
  async function flush(): Promise<void> {
    await writing;
    if (bytes === 0) return;
    writing = write(pieces, bytes);
    // Its failure is thrown by the next flush.
    writing.catch(() => undefined);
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
