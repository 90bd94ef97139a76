import type { Pace } from "#core/support/pace";

// Regular expressions over a text of any length, a slice at a time.

/** Work that can pause. Each `yield` ends a step of some milliseconds. */
export type Steps<T> = Generator<undefined, T, undefined>;

export const STEP_LENGTH = 128 * 1024;
/** How far beyond its slice a search looks. Only a match that needs more than this to be known as one is missed. */
const LOOKAHEAD = 32 * 1024;

export function atOnce<T>(steps: Steps<T>): T {
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
  }
}

export async function paced<T>(steps: Steps<T>, pace: Pace): Promise<T> {
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
    await pace();
  }
}

/** The matches of a global pattern, none of which may be empty, slice by slice. A match is never cut at a slice's end. */
export function* matchesBySlice(text: string, pattern: RegExp): Generator<RegExpExecArray[]> {
  const matchAt = (within: string, index: number) => {
    pattern.lastIndex = index;
    return pattern.exec(within);
  };
  for (let from = 0; from < text.length; ) {
    const end = from + STEP_LENGTH;
    // A slice is not copied, and one from the start keeps the positions, and all that a lookbehind needs.
    const start = text.slice(0, end + LOOKAHEAD);
    const matches: RegExpExecArray[] = [];
    while (from < end) {
      const first = matchAt(start, from);
      if (!first || first.index >= end) break;
      const match = (first.index + first[0].length > end && matchAt(text, first.index)) || first;
      matches.push(match);
      from = match.index + match[0].length;
    }
    from = Math.max(from, end);
    yield matches;
  }
}

export function* replaced(text: string, pattern: RegExp, replace: (match: RegExpExecArray) => string): Steps<string> {
  const slices: string[] = [];
  let copied = 0;
  for (const matches of matchesBySlice(text, pattern)) {
    const pieces: string[] = [];
    for (const match of matches) {
      pieces.push(text.slice(copied, match.index), replace(match));
      copied = match.index + match[0].length;
    }
    slices.push(pieces.join(""));
    if (text.length > STEP_LENGTH) yield;
  }
  return copied === 0 ? text : [...slices, text.slice(copied)].join("");
}
