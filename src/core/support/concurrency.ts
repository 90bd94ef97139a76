/** Like `Promise.all` over a map, with at most `limit` tasks under way. */
export async function mapConcurrently<T, R>(
  items: readonly T[],
  limit: number,
  task: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  const waiting = items.entries();
  async function work(): Promise<void> {
    for (const [index, item] of waiting) results[index] = await task(item);
  }
  await Promise.all(Array.from({ length: limit }, work));
  return results;
}

/** Runs a task one at a time. Each caller gets a run that starts after the call; those who wait share one. */
export function coalesced<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    next ??= running.then(() => {
      next = undefined;
      return task();
    });
    running = next.catch(() => undefined);
    return next;
  };
}

let turn: Promise<void> | undefined;

/** Resolves once all input that is ready has been read. Callers share one promise, and so resume together. */
export function endOfTurn(): Promise<void> {
  turn ??= new Promise((resolve) => {
    setImmediate(() => {
      turn = undefined;
      resolve();
    });
  });
  return turn;
}

/** Answers the calls of one turn together, `limit` at a time. `load` gives a value for each key, in order. */
export function batched<K, V>(limit: number, load: (keys: K[]) => Promise<V[]>): (key: K) => Promise<V> {
  let open: { keys: K[]; values: Promise<V[]> } | undefined;
  return async (key) => {
    if (!open || open.keys.length === limit) {
      const keys: K[] = [];
      const values = endOfTurn().then(() => {
        if (open?.keys === keys) open = undefined;
        return load(keys);
      });
      open = { keys, values };
    }
    const position = open.keys.push(key) - 1;
    return (await open.values)[position] as V;
  };
}

/** Marks a promise as handled, so that it may reject before it is awaited. */
export function awaitedLater<T>(work: Promise<T>): Promise<T> {
  work.catch(() => undefined);
  return work;
}

/** Runs up to `limit` tasks at a time. After a failure it starts no more, and throws once the rest have ended. */
export async function forEachConcurrently<T>(
  items: readonly T[],
  limit: number,
  task: (item: T) => Promise<unknown>,
): Promise<void> {
  const failures: unknown[] = [];
  await mapConcurrently(items, Math.min(limit, items.length), async (item) => {
    if (failures.length === 0) await task(item).catch((error: unknown) => failures.push(error));
  });
  if (failures.length > 0) throw failures[0];
}
