import type { Writable } from "node:stream";

/** Bytes from `start` up to, but not including, `end`. */
export interface ByteRange {
  start: number;
  end: number;
}

/**
 * Where the bytes of blobs live. It knows nothing of repositories, and trusts its caller about digests. A write
 * that finds no room fails with the code ENOSPC.
 */
export interface BlobStore {
  createUpload(id: string): Promise<void>;
  /** How much of an upload has arrived, or undefined if there is no such upload. */
  uploadSize(id: string): Promise<number | undefined>;
  /** If this fails, the upload keeps some start of the content, and grows no further. */
  appendToUpload(id: string, content: AsyncIterable<Uint8Array>): Promise<void>;
  readUpload(id: string): AsyncIterable<Uint8Array>;
  /** Makes an upload the blob with this digest. Once this returns, the blob survives a crash. */
  commitUpload(id: string, digest: string): Promise<void>;
  removeUpload(id: string): Promise<void>;
  /** Every upload, and when it last grew. */
  listUploads(): Promise<{ id: string; touchedAt: number }[]>;

  /** Undefined if its bytes are missing. */
  size(digest: string): Promise<number | undefined>;
  /** Opens a blob for one read, or gives undefined if its bytes are missing. */
  open(digest: string): Promise<BlobReader | undefined>;
  remove(digest: string): Promise<void>;
  list(): AsyncIterable<string>;

  /** How many more bytes there is room for. It throws if the store cannot be reached. */
  freeBytes(): Promise<number>;
}

/** Each method closes the blob when it is done. */
export interface BlobReader {
  readAll(): Promise<Buffer>;
  /** The destination must be done with each piece by the time that it calls back. */
  copyTo(destination: Writable, range: ByteRange): Promise<void>;
}
