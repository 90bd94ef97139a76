import { createHash, type Hash, randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Blobs } from "../images/blobs.ts";
import { algorithmOf, type Digest, digestOf } from "../images/digest.ts";
import { RegistryError } from "../images/errors.ts";
import { formatRepository } from "../images/registry-names.ts";
import type { RepositoryKey } from "../images/repositories.ts";
import { DAY } from "../support/duration.ts";
import { KeyedMutex } from "../support/keyed-mutex.ts";

const ABANDONED_AFTER_MS = DAY;

export interface Chunk {
  content: AsyncIterable<Uint8Array>;
  /** Where the client believes that the chunk starts. */
  offset?: number;
}

/** Blobs on their way in. All that an upload needs is in the blob store, so it can go on after a restart. */
export class Uploads {
  readonly #blobs: Blobs;
  readonly #byUpload = new KeyedMutex();
  /** The sha256 of what has arrived, to spare reading it all again at the end. */
  readonly #hashes = new LRUCache<string, { hash: Hash; size: number }>({ max: 1000 });

  constructor(blobs: Blobs) {
    this.#blobs = blobs;
  }

  async start(repository: RepositoryKey): Promise<string> {
    const id = randomUUID();
    const name = storedName(repository, id);
    await this.#blobs.bytes.createUpload(name);
    this.#hashes.set(name, { hash: createHash("sha256"), size: 0 });
    return id;
  }

  size(repository: RepositoryKey, id: string): Promise<number> {
    return this.#on(repository, id, async (_name, size) => size);
  }

  /** Gives the new size. */
  append(repository: RepositoryKey, id: string, chunk: Chunk): Promise<number> {
    return this.#on(repository, id, (name, size) => this.#append(name, size, chunk));
  }

  finish(repository: RepositoryKey, id: string, chunk: Chunk, digest: Digest): Promise<void> {
    return this.#on(repository, id, async (name, before) => {
      const size = await this.#append(name, before, chunk);
      const actual = await this.#digest(name, size, digest);
      if (actual === digest) return this.#blobs.commit(repository, name, digest, size);
      await this.#blobs.bytes.removeUpload(name);
      throw new RegistryError("DIGEST_INVALID", `the content has the digest ${actual}, not ${digest}`);
    });
  }

  cancel(repository: RepositoryKey, id: string): Promise<void> {
    return this.#on(repository, id, (name) => this.#blobs.bytes.removeUpload(name));
  }

  async removeAbandoned(now: number): Promise<void> {
    for (const { id, touchedAt } of await this.#blobs.bytes.listUploads()) {
      if (now - touchedAt > ABANDONED_AFTER_MS) await this.#byUpload.run(id, () => this.#blobs.bytes.removeUpload(id));
    }
  }

  #on<T>(repository: RepositoryKey, id: string, task: (name: string, size: number) => Promise<T>): Promise<T> {
    const name = storedName(repository, id);
    return this.#byUpload.run(name, async () => {
      const size = await this.#blobs.bytes.uploadSize(name);
      if (size !== undefined) return task(name, size);
      throw new RegistryError("BLOB_UPLOAD_UNKNOWN", `there is no upload ${id} in ${formatRepository(repository)}`);
    });
  }

  async #append(name: string, size: number, { content, offset = size }: Chunk): Promise<number> {
    if (offset !== size) {
      throw new RegistryError(
        "BLOB_UPLOAD_INVALID",
        `the chunk starts at ${offset}, but the upload has ${size} bytes`,
        416,
      );
    }
    const known = this.#hashes.get(name);
    const hash = known?.size === size ? known.hash : undefined;
    // If this chunk is cut short, the hash may have seen more than was stored.
    this.#hashes.delete(name);
    let total = size;
    async function* measured(): AsyncGenerator<Uint8Array> {
      for await (const piece of content) {
        hash?.update(piece);
        total += piece.length;
        yield piece;
      }
    }
    await this.#blobs.bytes.appendToUpload(name, measured());
    if (hash) this.#hashes.set(name, { hash, size: total });
    return total;
  }

  async #digest(name: string, size: number, expected: Digest): Promise<Digest> {
    const algorithm = algorithmOf(expected);
    const known = this.#hashes.get(name);
    this.#hashes.delete(name);
    if (algorithm === "sha256" && known?.size === size) return `sha256:${known.hash.digest("hex")}`;
    const hash = createHash(algorithm);
    for await (const piece of this.#blobs.bytes.readUpload(name)) hash.update(piece);
    return `${algorithm}:${hash.digest("hex")}`;
  }
}

/** An id means nothing in another repository, and whatever a client sends as one is a safe file name. */
function storedName({ projectUid, stream }: RepositoryKey, id: string): string {
  return digestOf(`${projectUid}/${stream}/${id}`).slice("sha256:".length);
}
