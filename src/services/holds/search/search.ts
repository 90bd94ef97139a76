import type { Digest } from "#core/images/digest";
import { tryParseReference } from "#core/images/reference";
import { formatPulled, formatRepository, type LocalReference, type RegistryNames } from "#core/images/registry-names";
import { uniqueBy } from "#core/support/collections";
import type { Pace } from "#core/support/pace";
import type { Cacheable, SearchCache } from "./cache.ts";
import type { Catalog } from "./catalog.ts";
import { decodedLayers, unescaped } from "./decode.ts";
import { type Contents, contentsOf } from "./document.ts";
import { guessTags } from "./guesses.ts";
import { Mentions } from "./mentions.ts";
import { atOnce } from "./scan.ts";

// The search does not try to know each tool's way of writing a reference. It reads all the text of a document, and keeps
// what might be meant: a wrong keep costs some disk, and a wrong removal an outage.

export interface Subject {
  document: unknown;
  /** No other document has the same. Without it, the result is not cached. */
  version?: string;
  /** The project of a stream that is named without one. */
  namespace?: string;
  /** The key of the map whose values are base64, if it is not `binaryData`. */
  encodedKey?: string;
  /** Whether a container's `app:v1` counts as a stream of that project even while there is none. */
  mayNameStreams?: boolean;
  /** Whether it holds the tags that it writes to. */
  needsOutputs?: boolean;
  /** Nothing is decoded or guessed. */
  isPlainOnly?: boolean;
}

export interface Found {
  reference: LocalReference;
  /** `parts` and `digest` are guesses. */
  by: "trigger" | "output" | "reference" | "encoded reference" | "parts" | "digest";
}

const SLICE_LENGTH = 1024 * 1024;

/** The references that a document spells out in full. This is quick, and needs nothing but the document. */
export function plainReferences(subject: Subject, names: RegistryNames): Found[] {
  return detached(read(subject, names).plain);
}

export interface SearchOptions {
  names: RegistryNames;
  catalog: Catalog;
  pace: Pace;
  cache?: SearchCache<Searched>;
}

/** All that one document gives, but for the repositories that have its digests. */
export interface Searched extends Cacheable {
  plain: Found[];
  more: Found[];
  digests: [Digest, { isLoose: boolean }][];
  /** The repositories that it names with no tag. */
  named: string[];
}

const NOTHING: Searched = { plain: [], more: [], digests: [], named: [], consulted: [] };

/** For each document, its plain references and all else that it may mean. */
export async function search(subjects: Subject[], options: SearchOptions): Promise<Pick<Searched, "plain" | "more">[]> {
  const { catalog, cache } = options;
  const all: Searched[] = [];
  for (const subject of subjects) {
    const afresh = () => searchOne(subject, options);
    all.push(await (cache && subject.version ? cache.get(subject.version, catalog, afresh) : afresh()));
  }
  // One question for all the documents, since most that have a digest have it from another registry.
  const located = await catalog.locate([...new Set(all.flatMap(({ digests }) => digests.map(([digest]) => digest)))]);
  return all.map(({ plain, more, digests, named }) => {
    const byDigest = digests.flatMap(([digest, { isLoose }]) =>
      (located.get(digest) ?? []).flatMap((reference) => {
        if (named.includes(formatRepository(reference))) return foundBy("parts", [reference]);
        return foundBy("digest", isLoose ? [reference] : []);
      }),
    );
    return { plain, more: distinct([...plain, ...more, ...byDigest]).slice(plain.length) };
  });
}

async function searchOne(subject: Subject, { names, catalog, pace }: SearchOptions): Promise<Searched> {
  const { text, encoded, outputs, plain } = read(subject, names);
  const known = plain.map(({ reference }) => reference);
  const mentions = new Mentions(names, catalog, known);
  const texts: string[] = [];
  /** Gives the references in one layer of encoding. */
  async function readLayer(layer: string): Promise<LocalReference[]> {
    const references = new Map<string, LocalReference>();
    for (const slice of slicesOf(layer)) {
      texts.push(slice);
      mentions.read(slice);
      for (const reference of mentions.references.splice(0)) {
        const key = formatPulled(reference);
        if (!references.has(key)) references.set(key, reference);
      }
      await pace();
    }
    return [...references.values()];
  }

  let found = foundBy("reference", await readLayer(text));
  for await (const layer of decodedLayers(text, encoded, pace)) {
    found = found.concat(foundBy("encoded reference", await readLayer(layer)));
  }
  const { tags, repositories, consulted } = await guessTags(mentions, texts, {
    namespace: subject.namespace,
    outputs,
    catalog,
    pace,
  });
  const digests = [...mentions.digests].filter(([, { isLoose }]) => isLoose || repositories.length > 0);
  if (plain.length + found.length + digests.length + consulted.length === 0) return NOTHING;
  const more = distinct([...plain, ...found, ...foundBy("parts", tags)]).slice(plain.length);
  return detached({ plain, more, digests, named: repositories.map(formatRepository), consulted });
}

export function isGuess({ by }: Found): boolean {
  return by === "parts" || by === "digest";
}

function read(subject: Subject, names: RegistryNames): Contents & { plain: Found[] } {
  const contents = contentsOf(subject.document, subject.namespace, subject.encodedKey);
  const text = atOnce(unescaped(contents.text));
  const plain = distinct([
    ...foundBy("trigger", contents.triggers),
    ...foundBy("output", subject.needsOutputs ? contents.outputs : []),
    ...foundBy("reference", [
      ...contents.inputs,
      ...contents.images.flatMap((image) => meaningsOf(image, subject, names)),
      ...names.extract(text).found.filter(({ tag, digest }) => tag || digest),
    ]),
  ]);
  return { ...contents, text: subject.isPlainOnly ? "" : text, plain };
}

/**
 * All that the rule for pods can make of an image's name in this registry. Which of them wins depends on a lookup
 * policy and on other registries, and may change before the next pod.
 */
function meaningsOf(image: string, { namespace, mayNameStreams }: Subject, names: RegistryNames): LocalReference[] {
  const parsed = tryParseReference(image.trim());
  if (!parsed) return [];
  if (parsed.registry) return [names.localize(parsed) ?? []].flat();
  const { path, digest, tag = digest ? undefined : "latest" } = parsed;
  const inProject = mayNameStreams && namespace && !path.includes("/") ? [{ project: namespace, stream: path }] : [];
  return [...inProject, names.resolveShort(path) ?? []].flat().map((repository) => ({ ...repository, tag, digest }));
}

/** Pieces that are quick to search, with no name cut in two. */
function* slicesOf(text: string): Generator<string> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    const gap = text.slice(start + SLICE_LENGTH).search(/[^\w./:@-]/);
    end = gap < 0 ? text.length : start + SLICE_LENGTH + gap;
    yield text.slice(start, end);
  }
}

/** A match is a slice, and would keep all of its text in memory. */
function detached<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

function foundBy(by: Found["by"], references: LocalReference[]): Found[] {
  return references.map((reference) => ({ reference, by }));
}

function distinct(found: Found[]): Found[] {
  return uniqueBy(found, ({ reference }) => formatPulled(reference));
}
