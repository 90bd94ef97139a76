import { LRUCache } from "lru-cache";
import { CACHE_MS } from "../api/authority.ts";
import type { Store } from "../store/store.ts";

/** Remembers what `load` read until the store's next write. The time limit is for writes by another server. */
export function readCache<T extends object>(store: Store, load: (key: string) => Promise<T | undefined>) {
  const cache = new LRUCache<string, { commits: number; value: T }>({ max: 10_000, ttl: CACHE_MS });
  return async (key: string): Promise<T | undefined> => {
    const { commits } = store;
    const known = cache.get(key);
    if (known?.commits === commits) return known.value;
    const value = await load(key);
    if (value) cache.set(key, { commits, value });
    return value;
  };
}
