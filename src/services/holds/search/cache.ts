import type { RepositoryName } from "#core/images/registry-names";
import type { Catalog } from "./catalog.ts";

/** A result, and the fingerprint of the tags of each repository that it depends on. */
export interface Cacheable {
  consulted: { repository: RepositoryName; tags: string }[];
}

/** Spares a sweep the objects that have not changed since the last. What a sweep does not ask for is dropped. */
export class SearchCache<T extends Cacheable> {
  #names = "";
  #earlier = new Map<string, T>();
  #current = new Map<string, T>();

  /** `names` changes with the registry's own names and with its repositories, on which every result depends. */
  startSweep(names: string): void {
    this.#earlier = names === this.#names ? this.#current : new Map();
    this.#current = new Map();
    this.#names = names;
  }

  async get(version: string, catalog: Catalog, search: () => Promise<T>): Promise<T> {
    const known = this.#earlier.get(version);
    const result = known && (await hasSameTags(known, catalog)) ? known : await search();
    this.#current.set(version, result);
    return result;
  }
}

async function hasSameTags({ consulted }: Cacheable, catalog: Catalog): Promise<boolean> {
  for (const { repository, tags } of consulted) {
    if ((await catalog.tagsOf(repository)).fingerprint !== tags) return false;
  }
  return true;
}
