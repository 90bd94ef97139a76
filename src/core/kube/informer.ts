import {
  formatKey,
  type KubeObject,
  keyOf,
  type ObjectKey,
  qualifiedName,
  type ResourceType,
} from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import type { Log } from "#core/support/log";
import { backoff, pauseUnlessAborted } from "#core/support/wait";
import type { KubeClient, ListOptions } from "./client.ts";

export interface InformerOptions<T> extends ListOptions {
  /** Drops what no listener needs, to keep the cache small. */
  trim?: (object: T) => T;
}

/** Told of every object that appears, changes or goes; `gone` comes with its last known state. */
export type Listener<T> = (object: T, gone: boolean) => void;

/** A cache of one resource, kept current by a list and then a watch. It outlasts any fault of the API server. */
export class Informer<T extends KubeObject> {
  readonly type: ResourceType<T>;
  /** Resolves after the first full list. */
  readonly synced: Promise<void>;
  readonly #kube: KubeClient;
  readonly #options: InformerOptions<T>;
  readonly #objects = new Map<string, T>();
  readonly #listeners: Listener<T>[] = [];
  #markSynced = (): void => undefined;

  constructor(kube: KubeClient, type: ResourceType<T>, options: InformerOptions<T> = {}) {
    this.type = type;
    this.#kube = kube;
    this.#options = options;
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

  /** The listener first hears of all that is cached. */
  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
    for (const object of this.#objects.values()) listener(object, false);
  }

  async run(signal: AbortSignal, log: Log): Promise<void> {
    const { trim: _, ...selection } = this.#options;
    let resourceVersion: string | undefined;
    for (let failures = 0; !signal.aborted; ) {
      try {
        resourceVersion ??= await this.#relist(selection);
        for await (const { type, object } of this.#kube.watch(this.type, { ...selection, resourceVersion, signal })) {
          resourceVersion = object.metadata?.resourceVersion;
          failures = 0;
          if (type !== "BOOKMARK") this.#record(this.#trim(object), type === "DELETED");
        }
      } catch (error) {
        resourceVersion = undefined;
        if (signal.aborted) return;
        if (!hasReason(error, "Expired")) log.warn(`cannot watch ${qualifiedName(this.type)}: ${messageOf(error)}`);
      }
      await pauseUnlessAborted(backoff(failures++, 50, 3000), signal);
    }
  }

  async #relist(selection: ListOptions): Promise<string | undefined> {
    const listed = new Map<string, T>();
    let resourceVersion: string | undefined;
    for await (const { items, metadata } of this.#kube.pages(this.type, selection)) {
      resourceVersion = metadata.resourceVersion;
      for (const object of items) listed.set(formatKey(keyOf(object)), this.#trim(object));
    }
    for (const [key, object] of this.#objects) if (!listed.has(key)) this.#record(object, true);
    for (const [key, object] of listed) {
      const known = this.#objects.get(key)?.metadata?.resourceVersion;
      if (known !== object.metadata?.resourceVersion) this.#record(object, false);
    }
    this.#markSynced();
    return resourceVersion;
  }

  #trim(received: T): T {
    delete received.metadata?.managedFields;
    return this.#options.trim?.(received) ?? received;
  }

  #record(object: T, gone: boolean): void {
    if (gone) this.#objects.delete(formatKey(keyOf(object)));
    else this.#objects.set(formatKey(keyOf(object)), object);
    for (const listener of this.#listeners) listener(object, gone);
  }
}
