import { buffer } from "node:stream/consumers";
import { sum } from "#core/support/collections";
import { awaitedLater } from "#core/support/concurrency";
import { Failure } from "#core/support/errors";
import { BlobTooLarge, UploadConflict } from "../blob-store.ts";
import type { StoreAccess, Tx } from "../store.ts";
import type { Tables } from "../tables.ts";
import type { Multipart, S3Bucket, UploadedPart } from "./bucket.ts";
import { newKey, newStem } from "./keys.ts";

/** Some servers want all parts but the last to be of one size. */
export const PART_BYTES = 8 * 1024 * 1024;
const MAX_PARTS = 10_000;
/** More staged objects than this are merged into one. */
const MAX_STAGED = 32;

/** Where an upload's bytes are: first in whole parts, then in objects that are together too small for a part. */
interface Layout {
  size: number;
  multipart?: Multipart & { parts: UploadedPart[]; lastNumber: number };
  staged: { key: string; size: number }[];
  /** Its parts are being joined or have been, so it takes no more. */
  isClosed?: boolean;
}

type Row = Tables["bucket_uploads"];

/**
 * An upload as one request sees it. Its row changes only from the version that this request read, so of two that
 * work on it at once, one fails, and nothing that the loser wrote to the bucket is ever named.
 */
export class Upload {
  readonly #store: StoreAccess;
  readonly #bucket: S3Bucket;
  readonly #stem: string;
  #version: number;
  #layout: Layout;

  constructor(store: StoreAccess, bucket: S3Bucket, { stem, version, layout }: Row) {
    this.#store = store;
    this.#bucket = bucket;
    this.#stem = stem;
    this.#version = version;
    this.#layout = JSON.parse(layout);
  }

  static newRow(id: string, now: number): Row {
    const layout: Layout = { size: 0, staged: [] };
    return { id, stem: newStem(), version: 0, layout: JSON.stringify(layout), touched_at: now };
  }

  get size(): number {
    return this.#layout.size;
  }

  /** Gathers one part while the last is being sent. What arrived before a cut is kept. */
  async append(content: AsyncIterable<Uint8Array>): Promise<void> {
    let room = PART_BYTES - sum(this.#layout.staged.map(({ size }) => size));
    let gathered: Uint8Array[] = [];
    let sending: Promise<void> | undefined;
    try {
      for await (let piece of content) {
        if (this.#layout.isClosed) throw new UploadConflict();
        while (piece.length >= room) {
          await sending;
          sending = awaitedLater(this.#addPart(Buffer.concat([...gathered, piece.subarray(0, room)])));
          [piece, gathered, room] = [piece.subarray(room), [], PART_BYTES];
        }
        room -= piece.length;
        // A body of tiny pieces would otherwise take far more memory than it has bytes.
        if (piece.length > 0 && gathered.push(piece) % 4096 === 0) gathered = [Buffer.concat(gathered)];
      }
    } finally {
      await sending;
      if (gathered.length > 0) await this.#stage(Buffer.concat(gathered));
    }
  }

  /** Makes the upload one object, and gives its key. A small blob that came in one chunk is that already. */
  async join(): Promise<string> {
    const { multipart, staged } = this.#layout;
    if (multipart) return this.#joinParts();
    return staged.length === 1 && staged[0] ? staged[0].key : this.#mergeStaged(Buffer.alloc(0));
  }

  /** Deletes the upload's row in the caller's transaction, which takes over the object. */
  async release({ db }: Tx): Promise<void> {
    const released = db.deleteFrom("bucket_uploads").where((e) => e.and({ stem: this.#stem, version: this.#version }));
    if (!(await released.returning("id").executeTakeFirst())) throw new UploadConflict();
  }

  /** Removes the objects of an upload whose row is gone. */
  async discard(): Promise<void> {
    const { multipart, staged, isClosed } = this.#layout;
    if (multipart) await this.#bucket.abortMultipart(multipart).catch(() => undefined);
    await this.#removeObjects(multipart && isClosed ? [multipart, ...staged] : staged);
  }

  async #stage(bytes: Buffer): Promise<void> {
    const { size, staged } = this.#layout;
    if (staged.length >= MAX_STAGED) return void (await this.#mergeStaged(bytes));
    const key = newKey(this.#stem);
    await this.#bucket.put(key, bytes);
    await this.#save({ size: size + bytes.length, staged: [...staged, { key, size: bytes.length }] });
  }

  async #mergeStaged(more: Buffer): Promise<string> {
    const { size, staged } = this.#layout;
    const [key, bytes] = [newKey(this.#stem), await this.#stagedWith(more)];
    await this.#bucket.put(key, bytes);
    await this.#save({ size: size + more.length, staged: [{ key, size: bytes.length }] });
    await this.#removeObjects(staged);
    return key;
  }

  /** Makes a part of what is staged and `more`. */
  async #addPart(more: Buffer): Promise<void> {
    const { size, staged } = this.#layout;
    const multipart = this.#layout.multipart ?? {
      ...(await this.#bucket.startMultipart(newKey(this.#stem))),
      parts: [],
      lastNumber: 0,
    };
    const lastNumber = multipart.lastNumber + 1;
    if (lastNumber > MAX_PARTS) throw new BlobTooLarge(`a blob may have ${MAX_PARTS * PART_BYTES} bytes at most`);
    // The number is taken first, so that a request which is held up cannot replace another's part.
    await this.#save({ multipart: { ...multipart, lastNumber } });
    const parts = [...multipart.parts, await this.#bucket.putPart(multipart, lastNumber, await this.#stagedWith(more))];
    await this.#save({ size: size + more.length, multipart: { ...multipart, lastNumber, parts }, staged: [] });
    await this.#removeObjects(staged);
  }

  async #joinParts(): Promise<string> {
    await this.#save({ isClosed: true });
    if (this.#layout.staged.length > 0) await this.#addPart(Buffer.alloc(0));
    const { size, multipart } = this.#layout as Required<Layout>;
    const { key, parts } = multipart;
    await this.#bucket.joinParts(multipart, parts);
    if ((await this.#bucket.size(key)) !== size) throw this.#lost(key);
    await this.#save({ multipart: undefined, staged: [{ key, size }] });
    return key;
  }

  async #stagedWith(more: Buffer): Promise<Buffer> {
    const { staged } = this.#layout;
    if (staged.length === 0) return more;
    const read = async ({ key, size }: Layout["staged"][number]) => {
      const download = await this.#bucket.get(key);
      const bytes = download && (await buffer(download));
      if (bytes?.length === size) return bytes;
      // Another request may have moved it into a part. If so, this throws.
      await this.#save({});
      throw this.#lost(key);
    };
    return Buffer.concat([...(await Promise.all(staged.map(read))), more]);
  }

  async #save(changes: Partial<Layout>): Promise<void> {
    const [layout, version] = [{ ...this.#layout, ...changes }, this.#version];
    const saved = await this.#store.write(({ db, now }) =>
      db
        .updateTable("bucket_uploads")
        .set({ layout: JSON.stringify(layout), version: version + 1, touched_at: now })
        .where((e) => e.and({ stem: this.#stem, version }))
        .returning("version")
        .executeTakeFirst(),
    );
    if (!saved) throw new UploadConflict();
    [this.#layout, this.#version] = [layout, saved.version];
  }

  /** Ignores failures, since `removeStrays` removes what is left. */
  async #removeObjects(objects: { key: string }[]): Promise<void> {
    await Promise.allSettled(objects.map(({ key }) => this.#bucket.remove(key)));
  }

  #lost(key: string): Failure {
    return new Failure(`${this.#bucket.url}${key}, which holds bytes of an upload, is missing or damaged`);
  }
}
