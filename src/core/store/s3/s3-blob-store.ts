import type { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { sql } from "kysely";
import { fingerprint } from "#core/support/cache";
import { pages, unpaced } from "#core/support/pace";
import {
  type BlobReader,
  type BlobStore,
  BlobStoreUnavailable,
  type ByteRange,
  type PendingCommit,
  UploadConflict,
} from "../blob-store.ts";
import { ESSENTIAL } from "../group-commit.ts";
import { type BlobLocation, MARKER, pair } from "../pairing.ts";
import type { StoreAccess } from "../store.ts";
import type { Db } from "../tables.ts";
import { S3Bucket, type S3Download } from "./bucket.ts";
import { FOLDER, stemOf } from "./keys.ts";
import type { S3Settings } from "./settings.ts";
import { Upload } from "./upload.ts";

/**
 * Blobs in a bucket that replicas share. The tables say which object is which blob, and an object is removed only
 * once a transaction has made sure that nothing names it or ever will. That needs neither locks nor clocks.
 */
export class S3BlobStore implements BlobStore {
  readonly #store: StoreAccess;
  readonly #bucket: S3Bucket;
  readonly #settings: S3Settings;
  #isConfirmed = false;

  private constructor(store: StoreAccess, bucket: S3Bucket, settings: S3Settings) {
    this.#store = store;
    this.#bucket = bucket;
    this.#settings = settings;
  }

  static async open(store: StoreAccess, settings: S3Settings): Promise<S3BlobStore> {
    const bucket = await S3Bucket.open(settings);
    try {
      await pair(store, locationOf(bucket, settings));
    } catch (error) {
      bucket.close();
      throw error;
    }
    return new S3BlobStore(store, bucket, settings);
  }

  async createUpload(id: string): Promise<void> {
    await this.#store.write(({ db, now }) => db.insertInto("bucket_uploads").values(Upload.newRow(id, now)).execute());
  }

  async uploadSize(id: string): Promise<number | undefined> {
    return (await this.#findUpload(id))?.size;
  }

  async appendToUpload(id: string, size: number, content: AsyncIterable<Uint8Array>): Promise<void> {
    await (await this.#requireUpload(id, size)).append(content);
  }

  async *readUpload(id: string, size: number): AsyncGenerator<Uint8Array> {
    const download = await this.#bucket.get(await (await this.#requireUpload(id, size)).join());
    if (!download) throw new UploadConflict();
    yield* download;
  }

  /** An object that is already the blob stays, since it may be being read, unless it is lost or cut short. */
  async commitUpload(id: string, size: number, digest: string): Promise<PendingCommit> {
    if (!this.#isConfirmed) await this.#confirmPairing();
    const upload = await this.#requireUpload(id, size);
    const key = await upload.join();
    const earlier = await keyOf(this.#store.db, digest);
    const damaged = earlier && (await this.#bucket.size(earlier)) !== size ? earlier : undefined;
    let spare: string | undefined;
    return {
      async record(tx) {
        await upload.release(tx);
        const current = await keyOf(tx.db, digest);
        spare = current && current !== damaged ? key : current;
        if (spare === key) return;
        const insert = tx.db.insertInto("bucket_objects").values({ digest, key });
        await insert.onConflict((conflict) => conflict.column("digest").doUpdateSet({ key })).execute();
      },
      tidy: async () => {
        if (spare) await this.#bucket.remove(spare).catch(() => undefined);
      },
    };
  }

  async removeUpload(id: string): Promise<void> {
    const row = await this.#store.write(({ db }) =>
      db.deleteFrom("bucket_uploads").where("id", "=", id).returningAll().executeTakeFirst(),
    );
    if (row) await new Upload(this.#store, this.#bucket, row).discard();
  }

  listUploads(): Promise<{ id: string; touchedAt: number }[]> {
    return this.#store.db.selectFrom("bucket_uploads").select(["id", "touched_at as touchedAt"]).execute();
  }

  async countUploads(idPrefix: string): Promise<number> {
    const { count } = await this.#store.db
      .selectFrom("bucket_uploads")
      .select((e) => e.fn.countAll().as("count"))
      .where(sql`substr(id, 1, ${sql.lit(idPrefix.length)})`, "=", idPrefix)
      .executeTakeFirstOrThrow();
    return Number(count);
  }

  async size(digest: string): Promise<number | undefined> {
    const key = await keyOf(this.#store.db, digest);
    return key === undefined ? undefined : this.#bucket.size(key);
  }

  async open(digest: string, range?: ByteRange): Promise<BlobReader | undefined> {
    const key = await keyOf(this.#store.db, digest);
    const download = key === undefined ? undefined : await this.#bucket.get(key, range);
    if (!download) return undefined;
    return {
      readAll: () => buffer(download),
      pieces: () => download,
      copyTo: (to, length) => copy(download, to, length),
    };
  }

  async redirectTo(digest: string): Promise<string | undefined> {
    const key = this.#settings.redirect ? await keyOf(this.#store.db, digest) : undefined;
    return key && this.#bucket.link(key);
  }

  async remove(digest: string): Promise<void> {
    const removed = await this.#store.write(
      ({ db }) =>
        db
          .deleteFrom("bucket_objects")
          .where("digest", "=", digest)
          // Another replica may have accepted the blob since the caller looked.
          .where((e) =>
            e.not(
              e.exists(e.selectFrom("blobs").select("size").whereRef("blobs.digest", "=", "bucket_objects.digest")),
            ),
          )
          .returning("key")
          .executeTakeFirst(),
      ESSENTIAL,
    );
    if (removed) await this.#bucket.remove(removed.key);
  }

  async *list(): AsyncGenerator<string> {
    const all = this.#store.db.selectFrom("bucket_objects").select("digest").orderBy("digest");
    const read = (last: { digest: string } | undefined, size: number) =>
      all
        .where("digest", ">", last?.digest ?? "")
        .limit(size)
        .execute();
    for await (const page of pages(1000, unpaced, read)) yield* page.map(({ digest }) => digest);
  }

  async removeStrays(signal: AbortSignal): Promise<void> {
    await this.#confirmPairing();
    for await (const multiparts of this.#bucket.listMultiparts(FOLDER)) {
      signal.throwIfAborted();
      const strays = await this.#straysAmong(multiparts.map(({ key }) => key));
      for (const multipart of multiparts) if (strays.has(multipart.key)) await this.#bucket.abortMultipart(multipart);
    }
    for await (const keys of this.#bucket.list(FOLDER)) {
      signal.throwIfAborted();
      for (const key of await this.#straysAmong(keys)) await this.#bucket.remove(key);
    }
  }

  async freeBytes(): Promise<number> {
    if ((await this.#bucket.size(MARKER)) !== undefined) return Number.POSITIVE_INFINITY;
    throw new BlobStoreUnavailable(`${this.#bucket.url}${MARKER} is gone`);
  }

  close(): void {
    this.#bucket.close();
  }

  /**
   * An upload's row is there before any of its objects, and goes in the transaction that makes one of them a blob.
   * So uploads are asked about first: once the row is gone, what the blobs do not name will never be named.
   */
  async #straysAmong(keys: string[]): Promise<Set<string>> {
    const ours = keys.filter(stemOf);
    if (ours.length === 0) return new Set();
    const stems = ours.map((key) => stemOf(key) as string);
    return this.#store.read(async (db) => {
      const uploads = await db.selectFrom("bucket_uploads").select("stem").where("stem", "in", stems).execute();
      const blobs = await db.selectFrom("bucket_objects").select("key").where("key", "in", ours).execute();
      const named = new Set([...uploads.map(({ stem }) => stem), ...blobs.map(({ key }) => key)]);
      return new Set(ours.filter((key) => !named.has(key) && !named.has(stemOf(key) as string)));
    });
  }

  /** Of two stores that claim a prefix in the same instant, both may start, and only the last marker counts. */
  async #confirmPairing(): Promise<void> {
    await pair(this.#store, locationOf(this.#bucket, this.#settings));
    this.#isConfirmed = true;
  }

  async #findUpload(id: string): Promise<Upload | undefined> {
    const row = await this.#store.db.selectFrom("bucket_uploads").selectAll().where("id", "=", id).executeTakeFirst();
    return row && new Upload(this.#store, this.#bucket, row);
  }

  async #requireUpload(id: string, size: number): Promise<Upload> {
    const upload = await this.#findUpload(id);
    if (upload?.size !== size) throw new UploadConflict();
    return upload;
  }
}

function locationOf(bucket: S3Bucket, settings: S3Settings): BlobLocation {
  return {
    name: bucket.url,
    // Not random: SeaweedFS lets several writes through that each ask for the key to be absent.
    newId: fingerprint([settings.endpoint, bucket.url]),
    readMarker: async () => bucket.get(MARKER).then(async (found) => found && String(await buffer(found))),
    writeMarker: (text) => bucket.putIfAbsent(MARKER, Buffer.from(text)),
    hasBlobs: async () => !(await bucket.list(FOLDER).next()).done,
  };
}

async function keyOf(db: Db, digest: string): Promise<string | undefined> {
  return (await db.selectFrom("bucket_objects").select("key").where("digest", "=", digest).executeTakeFirst())?.key;
}

async function copy(download: S3Download, destination: Writable, length: number): Promise<void> {
  async function* exactly(): AsyncGenerator<Buffer> {
    let left = length;
    for await (const piece of download) {
      yield piece.subarray(0, Math.max(left, 0));
      left -= piece.length;
    }
    if (left > 0) throw new Error(`the blob's object ends ${left} bytes early`);
  }
  await pipeline(exactly(), destination, { end: false }).finally(download.cancel);
}
