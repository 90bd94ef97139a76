import type { Digest } from "#core/images/digest";
import { listWanted, missingBlobs, type RemoteImage, remotePartsOf, wantCopy } from "#core/images/remote";
import type { Repository } from "#core/images/repositories";
import type { BlobStore } from "#core/store/blob-store";
import type { Store } from "#core/store/store";
import { sum } from "#core/support/collections";
import { MINUTE } from "#core/support/duration";
import { fairPace } from "#core/support/fair-queue";
import { KeyedMutex } from "#core/support/keyed-mutex";

/** The part of the blob store that stays free for pushes. */
const FREE_SHARE = 1 / 4;
const MEASURE_EVERY_MS = MINUTE;

/** Has imports completed that nobody has pulled yet, while there is room. After an upgrade they all come at once. */
export class ImportBudget {
  readonly #store: Store;
  readonly #bytes: Pick<BlobStore, "freeBytes">;
  readonly #turns = new KeyedMutex();
  #room = 0;
  #measuredAt = Number.NEGATIVE_INFINITY;

  constructor(store: Store, bytes: Pick<BlobStore, "freeBytes">) {
    this.#store = store;
    this.#bytes = bytes;
  }

  /** An image that does not fit stays at its origin, through which it can still be pulled. */
  complete(repository: Repository, digest: Digest): Promise<void> {
    return this.#turns.run("", async () => {
      if (performance.now() - this.#measuredAt > MEASURE_EVERY_MS) await this.#measure();
      const parts = await remotePartsOf(this.#store.db, repository, digest);
      const bytes = await this.#missingBytes(parts.filter(({ wanted }) => !wanted));
      if (bytes > this.#room) return;
      await this.#store.write((tx) => wantCopy(tx, repository, digest));
      this.#room -= bytes;
    });
  }

  async #measure(): Promise<void> {
    const { db } = this.#store;
    const { wanted } = await listWanted(db, fairPace("copies"));
    const underWay = await this.#missingBytes(wanted.filter(({ failure }) => !failure));
    const blobs = db.selectFrom("blobs").select((e) => e.fn.sum("size").as("bytes"));
    const used = Number((await blobs.executeTakeFirst())?.bytes ?? 0);
    this.#room = (await this.#bytes.freeBytes()) * (1 - FREE_SHARE) - used * FREE_SHARE - underWay;
    this.#measuredAt = performance.now();
  }

  async #missingBytes(images: RemoteImage[]): Promise<number> {
    let bytes = 0;
    for (const { repository, digest } of images)
      bytes += sum((await missingBlobs(this.#store.db, repository, digest)).map(({ size }) => size));
    return bytes;
  }
}
