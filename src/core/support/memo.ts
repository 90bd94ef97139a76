/** Caches a promise for each key. Keys are equal if their JSON is. */
export class Memo {
  readonly #results = new Map<string, Promise<unknown>>();

  once<T>(key: unknown, load: () => Promise<T>): Promise<T> {
    const id = JSON.stringify(key);
    if (!this.#results.has(id)) this.#results.set(id, load());
    return this.#results.get(id) as Promise<T>;
  }
}
