import type { Writable } from "node:stream";
import { Failure } from "#core/support/errors";
import type { Tx } from "./store.ts";

/** Bytes from `start` up to, but not including, `end`. */
export interface ByteRange {
  start: number;
  end: number;
}

/**
 * Where the bytes of blobs live. It knows nothing of repositories, and trusts its caller about digests. A write
 * that finds no room fails with the code ENOSPC. No method may be called inside a transaction of the store.
 *
 * An upload only ever grows, so its size stands for its content. Each `size` below is the one that the caller last
 * saw; if another replica has moved the upload on since, the call fails with `UploadConflict`.
 */
export interface BlobStore {
  createUpload(id: string): Promise<void>;
  /** How much of an upload has arrived, or undefined if there is no such upload. */
  uploadSize(id: string): Promise<number | undefined>;
  /** If this fails, the upload keeps some start of the content, and grows no further. */
  appendToUpload(id: string, size: number, content: AsyncIterable<Uint8Array>): Promise<void>;
  /** For an upload that is complete: it may take no more afterwards. */
  readUpload(id: string, size: number): AsyncIterable<Uint8Array>;
  /** Makes an upload the blob with this digest, in a way that survives a crash. An arrival must be seen through. */
  commitUpload(id: string, size: number, digest: string): Promise<Arrival | undefined>;
  removeUpload(id: string): Promise<void>;
  /** Every upload, and when it last grew. */
  listUploads(): Promise<{ id: string; touchedAt: number }[]>;
  countUploads(idPrefix: string): Promise<number>;

  /** Undefined if its bytes are missing. */
  size(digest: string): Promise<number | undefined>;
  /** Opens a blob for one read, or gives undefined if its bytes are missing. */
  open(digest: string, range?: ByteRange): Promise<BlobReader | undefined>;
  /** Where a client can get the blob for a while with no credentials, if pulls are to be redirected. */
  redirectTo?(digest: string): Promise<string | undefined>;
  /** For a blob that has no row. */
  remove(digest: string): Promise<void>;
  list(): AsyncIterable<string>;
  /** Removes what crashes left that is neither a blob nor an upload. */
  removeStrays?(signal: AbortSignal): Promise<void>;

  /** How many more bytes there is room for. It throws if the store cannot be reached. */
  freeBytes(): Promise<number>;
  close?(): void;
}

/** What is left of a commit to a blob store that replicas share. */
export interface Arrival {
  /** Belongs in the transaction that writes the blob's row, so that no removal comes between the two. */
  record(tx: Tx): Promise<void>;
  /** Follows that transaction. */
  tidy(): Promise<void>;
}

/** Each method closes the blob when it is done. */
export interface BlobReader {
  readAll(): Promise<Buffer>;
  pieces(): AsyncIterable<Buffer>;
  /**
   * Sends `length` bytes from the start of the range that was opened. The destination must be done with each piece
   * by the time that it calls back.
   */
  copyTo(destination: Writable, length: number): Promise<void>;
}

/** Nothing is known to be lost, and a retry may help. */
export class BlobStoreUnavailable extends Failure {
  override name = "BlobStoreUnavailable";
}

export class UploadConflict extends Failure {
  override name = "UploadConflict";

  constructor() {
    super("another request has changed the upload meanwhile");
  }
}

export class BlobTooLarge extends Failure {
  override name = "BlobTooLarge";
}
