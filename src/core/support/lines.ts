type Chunks = AsyncIterable<Uint8Array | string>;

/** Bounds the memory that a line with no end can take. Lengths are in characters. */
interface LineLimits {
  /** What a line has beyond this length is dropped. */
  truncateAt?: number;
  /** An unfinished line is given as it is once it exceeds this length, and its rest counts as the next line. */
  flushAt?: number;
}

/** The lines of a stream of text or UTF-8, as many at a time as each chunk completes. */
export async function* lineBatchesOf(
  chunks: Chunks,
  { truncateAt, flushAt = Number.POSITIVE_INFINITY }: LineLimits = {},
): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let unfinished = "";
  for await (const chunk of chunks) {
    let lines = (typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true })).split("\n");
    lines[0] = unfinished + lines[0];
    if (truncateAt) lines = lines.map((line) => line.slice(0, truncateAt));
    unfinished = (lines.at(-1) ?? "").length > flushAt ? "" : (lines.pop() ?? "");
    yield lines;
  }
  if (unfinished) yield [unfinished];
}

/** The lines of a stream of text or UTF-8, one by one. Leaving the loop early ends the stream. */
export async function* linesOf(chunks: Chunks, limits?: LineLimits): AsyncGenerator<string> {
  for await (const lines of lineBatchesOf(chunks, limits)) yield* lines;
}
