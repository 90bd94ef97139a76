import { formatKey, type ObjectKey } from "#core/kinds/objects";

/** Files each object under any number of other objects, so that a change to one of those costs only its own. */
export class MultiIndex<T> {
  readonly #filed = new Map<string, Map<string, T>>();
  readonly #placesOf = new Map<string, string[]>();

  /** Replaces what was filed for `key`. With no places, the object is forgotten. */
  file(key: ObjectKey, value: T, places: ObjectKey[]): void {
    const id = formatKey(key);
    for (const place of this.#placesOf.get(id) ?? []) {
      const values = this.#filed.get(place);
      values?.delete(id);
      if (values?.size === 0) this.#filed.delete(place);
    }
    const wanted = places.map(formatKey);
    for (const place of wanted) this.#filed.set(place, (this.#filed.get(place) ?? new Map()).set(id, value));
    if (wanted.length > 0) this.#placesOf.set(id, wanted);
    else this.#placesOf.delete(id);
  }

  under(place: ObjectKey): T[] {
    return [...(this.#filed.get(formatKey(place))?.values() ?? [])];
  }
}
