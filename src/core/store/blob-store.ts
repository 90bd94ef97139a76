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
  /** Reads a complete upload. Nothing may be appended afterwards. */
  readUpload(id: string, size: number): AsyncIterable<Uint8Array>;
  /** Durably makes an upload the blob with this digest. The caller must complete a PendingCommit, if it gets one. */
  commitUpload(id: string, size: number, digest: string): Promise<PendingCommit | undefined>;
  removeUpload(id: string): Promise<void>;
  /** Every upload, and when it last grew. */
  listUploads(): Promise<{ id: string; touchedAt: number }[]>;
  countUploads(idPrefix: string): Promise<number>;

  /** A blob's size, or undefined if its bytes are missing. */
  size(digest: string): Promise<number | undefined>;
  /** Opens a blob for one read, or gives undefined if its bytes are missing. */
  open(digest: string, range?: ByteRange): Promise<BlobReader | undefined>;
  /** Where a client can get the blob for a while with no credentials, if pulls are to be redirected. */
  redirectTo?(digest: string): Promise<string | undefined>;
  /** Removes the bytes of a blob that has no row. */
  remove(digest: string): Promise<void>;
  list(): AsyncIterable<string>;
  /** Removes what crashes left that is neither a blob nor an upload. */
  removeStrays?(signal: AbortSignal): Promise<void>;

  /** How many more bytes there is room for. It throws if the store cannot be reached. */
  freeBytes(): Promise<number>;
  close?(): void;
}

/** The remaining steps of a commit to a blob store that replicas share. */
export interface PendingCommit {
  /** Must run in the transaction that writes the blob's row, so that no removal comes between the two. */
  record(tx: Tx): Promise<void>;
  /** Removes a superseded copy of the bytes, after that transaction has committed. */
  tidy(): Promise<void>;
}

/** An open blob. Call exactly one method, which closes the blob when it is done. */
export interface BlobReader {
  readAll(): Promise<Buffer>;
  pieces(): AsyncIterable<Buffer>;
  /**
   * Sends `length` bytes from the start of the range that was opened. The destination must be done with each piece
   * by the time that it calls back.
   */
  copyTo(destination: Writable, length: number): Promise<void>;
}

/** The blob store cannot be reached. Nothing is known to be lost, and a retry may help. */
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
