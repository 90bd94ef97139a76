import { LRUCache } from "lru-cache";
import type { Topic } from "./changes.ts";
import type { Store } from "./store.ts";
import type { Db } from "./tables.ts";

/** A value that was read, and the topics that it depends on. Without topics it is not cached. */
export interface CacheableRead<T> {
  value: T;
  topics?: Topic[];
}

const ENTRY_BYTES = 500;

/** Caches reads until they change: a write evicts before it is acknowledged, another replica's at `catchUp`. */
export class ReadCache<T> {
  readonly #store: Store;
  readonly #entries: LRUCache<string, { value: T; topics: Topic[]; moment: number }>;

  constructor(store: Store, maxBytes: number, bytesOf: (value: T) => number = () => 0) {
    this.#store = store;
    this.#entries = new LRUCache({ maxSize: maxBytes, sizeCalculation: ({ value }) => ENTRY_BYTES + bytesOf(value) });
  }

  /** Callers share the value, so none may change it. A miss is never cached. `read` runs outside a transaction. */
  async get(key: string, read: (db: Db) => Promise<CacheableRead<T> | undefined>): Promise<T | undefined> {
    const entry = this.#entries.get(key);
    if (entry && this.#store.unchanged(entry.topics, entry.moment)) return entry.value;

    const { moment } = this.#store;
    const reading = await read(this.#store.db);
    if (reading?.topics) this.#entries.set(key, { value: reading.value, topics: reading.topics, moment });
    else this.#entries.delete(key);
    return reading?.value;
  }
}
