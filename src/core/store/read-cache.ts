import { LRUCache } from "lru-cache";
import type { Topic } from "./changes.ts";
import type { Store } from "./store.ts";
import type { Db } from "./tables.ts";

/** What a read found, and all that it depends on. Without topics it is not kept. */
export interface Reading<T> {
  value: T;
  topics?: Topic[];
}

const ENTRY_BYTES = 500;

/** Keeps what was read for as long as it is true: a change drops it before the writer is acknowledged, or else at `catchUp`. */
export class ReadCache<T> {
  readonly #store: Store;
  readonly #entries: LRUCache<string, { value: T; topics: Topic[]; moment: number }>;

  constructor(store: Store, maxBytes: number, bytesOf: (value: T) => number = () => 0) {
    this.#store = store;
    this.#entries = new LRUCache({ maxSize: maxBytes, sizeCalculation: ({ value }) => ENTRY_BYTES + bytesOf(value) });
  }

  /** Callers share the value, so none may change it. An absence is never kept. `read` has no transaction. */
  async get(key: string, read: (db: Db) => Promise<Reading<T> | undefined>): Promise<T | undefined> {
    const entry = this.#entries.get(key);
    if (entry && this.#store.unchanged(entry.topics, entry.moment)) return entry.value;

    const { moment } = this.#store;
    const reading = await read(this.#store.db);
    if (reading?.topics) this.#entries.set(key, { value: reading.value, topics: reading.topics, moment });
    else this.#entries.delete(key);
    return reading?.value;
  }
}
