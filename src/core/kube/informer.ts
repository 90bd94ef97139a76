import { formatKey, type KubeList, type KubeObject, keyOf, type ObjectKey, type WatchEvent } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import type { Log } from "#core/support/log";
import { backoff, pauseUnlessAborted } from "#core/support/wait";

/** A resource of a cluster or a table of the store. A watch from the last page's version misses no later change. */
export interface ListWatch<T> {
  /** Two with the same name give the same objects. */
  name: string;
  pages(): AsyncIterable<KubeList<T>>;
  watch(resourceVersion: string | undefined, signal: AbortSignal): AsyncIterable<WatchEvent<T>>;
}

/** Keeps what is in use of an object, with its key and version. One for which it gives nothing counts as gone. */
export type Trim<T> = (object: T) => T | undefined;

/** Told of every object that appears, changes or goes; `gone` comes with its last known state. */
export type Listener<T> = (object: T, gone: boolean) => void;

/** A cache of one resource, kept current by a list and then a watch. It outlasts any fault of its source. */
export class Informer<T extends KubeObject> {
  /** Resolves after the first full list. */
  readonly synced: Promise<void>;
  readonly #source: ListWatch<T>;
  readonly #log: Log;
  readonly #trim: Trim<T>;
  readonly #objects = new Map<string, T>();
  readonly #listeners = new Set<Listener<T>>();
  #markSynced = (): void => undefined;

  constructor(source: ListWatch<T>, log: Log, trim: Trim<T> = (object) => object) {
    this.#source = source;
    this.#log = log;
    this.#trim = (received) => {
      delete received.metadata?.managedFields;
      return trim(received);
    };
    this.synced = new Promise((resolve) => {
      this.#markSynced = resolve;
    });
  }

  get(key: ObjectKey): T | undefined {
    return this.#objects.get(formatKey(key));
  }

  list(namespace?: string): T[] {
    const all = [...this.#objects.values()];
    return namespace ? all.filter(({ metadata }) => metadata?.namespace === namespace) : all;
  }

  /** The listener first hears of all that is cached, and then of each change until the signal aborts. */
  onChange(listener: Listener<T>, signal?: AbortSignal): void {
    this.#listeners.add(listener);
    signal?.addEventListener("abort", () => this.#listeners.delete(listener));
    for (const object of this.#objects.values()) this.#tell(listener, object, false);
  }

  async run(signal: AbortSignal): Promise<void> {
    let resourceVersion: string | undefined;
    for (let failures = 0; !signal.aborted; ) {
      try {
        resourceVersion ??= await this.#relist();
        for await (const { type, object } of this.#source.watch(resourceVersion, signal)) {
          resourceVersion = object.metadata?.resourceVersion;
          failures = 0;
          if (type === "BOOKMARK") continue;
          const kept = this.#trim(object);
          const last = kept ?? this.get(keyOf(object));
          if (last) this.#record(last, type === "DELETED" || !kept);
        }
      } catch (error) {
        resourceVersion = undefined;
        if (signal.aborted) return;
        if (!hasReason(error, "Expired")) this.#log.warn(`cannot watch ${this.#source.name}: ${messageOf(error)}`);
      }
      await pauseUnlessAborted(backoff(failures++, 50, 3000), signal);
    }
  }

  /** What the cache has and the list lacks was deleted unseen, even if another object has taken its name. */
  async #relist(): Promise<string | undefined> {
    const listed = new Map<string, T>();
    let resourceVersion: string | undefined;
    for await (const { items, metadata } of this.#source.pages()) {
      resourceVersion = metadata.resourceVersion;
      for (const kept of items.map(this.#trim)) if (kept) listed.set(formatKey(keyOf(kept)), kept);
    }
    for (const [key, object] of this.#objects) {
      const current = listed.get(key);
      if (!current || current.metadata?.uid !== object.metadata?.uid) this.#record(object, true);
    }
    for (const [key, object] of listed) {
      const known = this.#objects.get(key)?.metadata?.resourceVersion;
      if (known !== object.metadata?.resourceVersion) this.#record(object, false);
    }
    this.#markSynced();
    return resourceVersion;
  }

  #record(object: T, gone: boolean): void {
    if (gone) this.#objects.delete(formatKey(keyOf(object)));
    else this.#objects.set(formatKey(keyOf(object)), object);
    for (const listener of [...this.#listeners]) this.#tell(listener, object, gone);
  }

  #tell(listener: Listener<T>, object: T, gone: boolean): void {
    try {
      listener(object, gone);
    } catch (error) {
      this.#log.error({ err: error, key: formatKey(keyOf(object)) }, `a listener to ${this.#source.name} failed`);
    }
  }
}

/** Runs one informer for each source and trim function that is asked for, until the signal aborts. */
export class SharedInformers {
  readonly #log: Log;
  readonly #signal: AbortSignal;
  readonly #running = new Map<string, Map<unknown, unknown>>();

  constructor(log: Log, signal: AbortSignal) {
    this.#log = log;
    this.#signal = signal;
  }

  get<T extends KubeObject>(source: ListWatch<T>, trim?: Trim<T>): Informer<T> {
    const byTrim = this.#running.get(source.name) ?? new Map();
    if (!byTrim.has(trim)) {
      const informer = new Informer(source, this.#log, trim);
      this.#running.set(source.name, byTrim.set(trim, informer));
      void informer.run(this.#signal);
    }
    return byTrim.get(trim);
  }
}

/** The trim for those who only need to know that an object has changed. */
export function identityOnly<T extends KubeObject>({ metadata }: T): T {
  const { namespace, name, uid, resourceVersion } = metadata ?? {};
  return { metadata: { namespace, name, uid, resourceVersion } } as T;
}
