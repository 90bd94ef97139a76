import { createHash, type Hash, randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Blobs } from "#core/images/blobs";
import { algorithmOf, type Digest, type DigestAlgorithm, digestOf } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import { formatRepository } from "#core/images/registry-names";
import type { RepositoryKey } from "#core/images/repositories";
import type { UploadCheck } from "#core/images/storage-quota";
import { BlobStoreUnavailable, BlobTooLarge, UploadConflict } from "#core/store/blob-store";
import { LimitExceeded } from "#core/store/limits";
import { sum } from "#core/support/collections";
import { DAY, MINUTE } from "#core/support/duration";
import { isDiskFull } from "#core/support/errors";
import { KeyedMutex } from "#core/support/keyed-mutex";

export const MAX_UPLOADS_PER_PROJECT = 1000;
const ABANDONED_AFTER_MS = DAY;
/** In a project that is at its limit or has a limit on bytes, an idle upload is removed after this time. */
const EVICTED_AFTER_MS = 15 * MINUTE;

/** The body of one request of an upload. */
export interface Chunk {
  content: AsyncIterable<Uint8Array>;
  /** Where the client believes that the chunk starts. */
  offset?: number;
  checkSize?: UploadCheck;
}

/** The hash of the `size` bytes that have arrived, to spare reading them all again at the end. */
interface Progress {
  algorithm: DigestAlgorithm;
  hash: Hash;
  size: number;
}

/** Blob uploads in progress. Their state is in the blob store, so any replica can continue one. */
export class Uploads {
  /** The size of all uploads that this replica has been asked to finish. */
  uploadedBytes = 0;
  readonly #blobs: Blobs;
  readonly #byUpload = new KeyedMutex();
  /** Hashes by stored name. An LRU, since another replica may finish an upload without notice. */
  readonly #progress = new LRUCache<string, Progress>({ max: 10_000 });

  /** For each project with a limit on bytes: the sizes of its open uploads, by stored name. */
  readonly #openSizes = new Map<string, Map<string, number>>();

  constructor(blobs: Blobs) {
    this.#blobs = blobs;
  }

  async start(repository: RepositoryKey, algorithm: DigestAlgorithm = "sha256"): Promise<string> {
    if (await this.#isAtLimit(repository)) {
      await this.#removeUntouchedSince(Date.now() - EVICTED_AFTER_MS, ownerOf(repository));
      if (await this.#isAtLimit(repository)) {
        const limit = `the project ${repository.project} has ${MAX_UPLOADS_PER_PROJECT} uploads open`;
        throw new RegistryError("TOOMANYREQUESTS", `${limit}; finish or cancel some, or wait`);
      }
    }
    const id = randomUUID();
    const name = storedName(repository, id);
    await this.#blobs.bytes.createUpload(name);
    this.#progress.set(name, newProgress(algorithm));
    return id;
  }

  size(repository: RepositoryKey, id: string): Promise<number> {
    return this.#withUpload(repository, id, async (_name, size) => size);
  }

  /** Appends a chunk, and returns the upload's new size. */
  append(repository: RepositoryKey, id: string, chunk: Chunk): Promise<number> {
    return this.#withUpload(repository, id, (name, size) => this.#append(name, size, chunk));
  }

  finish(repository: RepositoryKey, id: string, chunk: Chunk, digest: Digest): Promise<void> {
    return this.#withUpload(repository, id, async (name, before) => {
      const size = await this.#append(name, before, chunk);
      this.uploadedBytes += size;
      try {
        const actual = await this.#digest(name, size, algorithmOf(digest));
        if (actual !== digest)
          throw new RegistryError("DIGEST_INVALID", `the content has the digest ${actual}, not ${digest}`);
        await this.#blobs.commit(repository, name, digest, size);
        this.#forget(name);
      } catch (error) {
        // After these, the upload is still good for a retry, or for the other request.
        if (!(error instanceof BlobStoreUnavailable || error instanceof UploadConflict)) await this.#remove(name);
        throw error;
      }
    });
  }

  cancel(repository: RepositoryKey, id: string): Promise<void> {
    return this.#withUpload(repository, id, (name) => this.#remove(name));
  }

  removeAbandoned(now: number): Promise<void> {
    return this.#removeUntouchedSince(now - ABANDONED_AFTER_MS, "");
  }

  async #removeUntouchedSince(time: number, owner: string): Promise<void> {
    for (const { id: name, touchedAt } of await this.#blobs.bytes.listUploads()) {
      if (touchedAt < time && name.startsWith(owner) && !this.#byUpload.isBusy(name))
        await this.#byUpload.run(name, () => this.#remove(name));
    }
  }

  async #isAtLimit(repository: RepositoryKey): Promise<boolean> {
    return (await this.#blobs.bytes.countUploads(ownerOf(repository))) >= MAX_UPLOADS_PER_PROJECT;
  }

  #withUpload<T>(repository: RepositoryKey, id: string, task: (name: string, size: number) => Promise<T>): Promise<T> {
    const name = storedName(repository, id);
    return this.#byUpload.run(name, async () => {
      const size = await this.#blobs.bytes.uploadSize(name);
      if (this.#progress.get(name)?.size !== size) this.#progress.delete(name);
      if (size !== undefined) return task(name, size);
      throw new RegistryError("BLOB_UPLOAD_UNKNOWN", `there is no upload ${id} in ${formatRepository(repository)}`);
    });
  }

  async #append(name: string, size: number, { content, offset = size, checkSize }: Chunk): Promise<number> {
    if (offset !== size) {
      const why = `the chunk starts at ${offset}, but the upload has ${size} bytes`;
      throw new RegistryError("BLOB_UPLOAD_INVALID", why, 416);
    }
    // While an upload is empty, any replica can start a hash.
    const progress = this.#progress.get(name) ?? (size === 0 ? newProgress("sha256") : undefined);
    // A hash counts only for what was stored. After a failure, the upload may hold another request's bytes instead.
    this.#progress.delete(name);
    let total = size;
    const openSizes = checkSize && (await this.#measureOpen(name));
    async function* measured(): AsyncGenerator<Uint8Array> {
      for await (const piece of content) {
        total += piece.length;
        if (openSizes) checkSize?.(total, sum(openSizes.set(name, total).values()));
        progress?.hash.update(piece);
        yield piece;
      }
    }
    await this.#blobs.bytes.appendToUpload(name, size, measured()).catch(async (error: unknown) => {
      if (isDiskFull(error) || error instanceof BlobTooLarge || error instanceof LimitExceeded)
        await this.#remove(name);
      throw error;
    });
    if (progress) this.#progress.set(name, { ...progress, size: total });
    return total;
  }

  /** The sizes of an upload and the others of its project, which the appends of this replica then keep current. */
  async #measureOpen(name: string): Promise<Map<string, number>> {
    const { bytes } = this.#blobs;
    const owner = ownerOfUpload(name);
    const sizes = this.#openSizes.get(owner) ?? new Map<string, number>();
    this.#openSizes.set(owner, sizes);
    await this.#removeUntouchedSince(Date.now() - EVICTED_AFTER_MS, owner);
    const stored = (await bytes.listUploads()).map(({ id }) => id).filter((id) => id.startsWith(owner));
    for (const other of new Set([...sizes.keys(), ...stored])) {
      const size = await bytes.uploadSize(other);
      if (size === undefined) sizes.delete(other);
      else sizes.set(other, Math.max(size, sizes.get(other) ?? 0));
    }
    return sizes;
  }

  #forget(name: string): void {
    this.#progress.delete(name);
    this.#openSizes.get(ownerOfUpload(name))?.delete(name);
  }

  async #digest(name: string, size: number, algorithm: DigestAlgorithm): Promise<Digest> {
    const progress = this.#progress.get(name);
    if (progress?.algorithm === algorithm) return `${algorithm}:${progress.hash.copy().digest("hex")}`;
    const hash = createHash(algorithm);
    for await (const piece of this.#blobs.bytes.readUpload(name, size)) hash.update(piece);
    return `${algorithm}:${hash.digest("hex")}`;
  }

  async #remove(name: string): Promise<void> {
    await this.#blobs.bytes.removeUpload(name);
    this.#forget(name);
  }
}

function newProgress(algorithm: DigestAlgorithm): Progress {
  return { algorithm, hash: createHash(algorithm), size: 0 };
}

/** An upload's name in the blob store. Hashing binds the id to its repository and makes it a safe file name. */
function storedName(repository: RepositoryKey, id: string): string {
  return `${ownerOf(repository)}${digestOf(`${repository.stream}/${id}`).slice("sha256:".length)}`;
}

function ownerOfUpload(name: string): string {
  return name.slice(0, name.lastIndexOf(".") + 1);
}

function ownerOf({ projectUid }: RepositoryKey): string {
  return `${encodeURIComponent(projectUid)}.`;
}
