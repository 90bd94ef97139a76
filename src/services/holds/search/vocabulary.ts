import { fingerprint } from "#core/support/cache";
import { append } from "#core/support/collections";
import type { Pace } from "#core/support/pace";

/** Punctuation at its end is not part of a word. Every manifest has an `apiVersion`, and its `v1` is no tag. */
const WORD = /apiVersion[\s\\"':]{1,8}[\w./-]+|\w(?:[\w.-]*\w)?/g;

/** Some words to look for in texts. */
export class Vocabulary {
  readonly fingerprint: string;
  readonly #words: Set<string>;
  readonly #bySpelling = new Map<string, string[]>();

  constructor(words: Iterable<string>) {
    this.#words = new Set(words);
    this.fingerprint = fingerprint([...this.#words].sort());
    // The base64 of a short word cannot be told from another word, and so is not decoded with the rest of the text.
    const inBase64 = (text: string) => Buffer.from(text).toString("base64url");
    for (const word of this.#words) {
      const spellings = [word.replace(/[.-]+$/, ""), inBase64(word), inBase64(`${word}\n`)];
      for (const spelling of spellings) append(this.#bySpelling, spelling, word);
    }
  }

  has(word: string): boolean {
    return this.#words.has(word);
  }

  /** Those of its words that are among `written`. */
  among(written: string[]): string[] {
    const found: string[] = [];
    for (const spelling of written) {
      const words = this.#bySpelling.get(spelling);
      if (words) found.push(...words);
    }
    return found;
  }
}

/** For each vocabulary, those of its words that stand in the texts. */
export async function findWords(texts: string[], vocabularies: Vocabulary[], pace: Pace): Promise<Set<string>[]> {
  const found = vocabularies.map(() => new Set<string>());
  for (const text of texts) {
    const written = [...new Set(text.match(WORD))];
    for (const [index, vocabulary] of vocabularies.entries()) {
      for (const word of vocabulary.among(written)) found[index]?.add(word);
      await pace();
    }
  }
  return found;
}
