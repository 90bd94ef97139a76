/** Passes a stream through, and throws `tooLarge()` instead of the chunk that would take it over `limit` bytes. */
export async function* limitBytes<T extends Uint8Array>(
  chunks: AsyncIterable<T>,
  limit: number,
  tooLarge: () => Error,
): AsyncGenerator<T> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    yield chunk;
  }
}

/** A whole stream in one buffer. `buffer()` of node:stream/consumers would copy it through a Blob. */
export async function readAll(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const all: Uint8Array[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

/** The items that `next` gives, until it gives none. Unlike a generator, it keeps nothing of an item that it has given. */
export function iterableOf<T>(next: () => Promise<T | undefined>): AsyncIterable<T> {
  const resultOf = (value: T | undefined): IteratorResult<T> =>
    value === undefined ? { done: true, value } : { done: false, value };
  return { [Symbol.asyncIterator]: () => ({ next: () => next().then(resultOf) }) };
}
