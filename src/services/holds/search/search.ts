import { tryParseReference } from "../../../images/reference.ts";
import {
  formatPulled,
  formatRepository,
  type LocalReference,
  type RegistryNames,
} from "../../../images/registry-names.ts";
import { uniqueBy } from "../../../support/collections.ts";
import type { Pace } from "../../../support/pace.ts";
import type { Catalog } from "./catalog.ts";
import { decodedLayers, unescaped } from "./decode.ts";
import { type Contents, contentsOf } from "./document.ts";
import { guessTags } from "./guesses.ts";
import { Mentions } from "./mentions.ts";

// The search does not try to know each tool's way of writing a reference. It reads all the text of a document, and keeps
// what might be meant: a wrong keep costs some disk, and a wrong removal an outage.

export interface Subject {
  document: unknown;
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
  return read(subject, names).plain;
}

/** For each document, its plain references and all else that it may mean. */
export async function search(
  subjects: Subject[],
  { names, catalog, pace }: { names: RegistryNames; catalog: Catalog; pace: Pace },
): Promise<{ plain: Found[]; more: Found[] }[]> {
  const searched = [];
  for (const subject of subjects) {
    const { text, encoded, outputs, plain } = read(subject, names);
    const mentions = new Mentions(
      names,
      catalog,
      plain.map(({ reference }) => reference),
    );
    const texts: string[] = [];
    async function readAll(layer: string): Promise<void> {
      for (const slice of slicesOf(layer)) {
        texts.push(slice);
        mentions.read(slice);
        await pace();
      }
    }
    await readAll(text);
    const inClear = mentions.references.length;
    for await (const layer of decodedLayers(text, encoded)) await readAll(layer);
    const guesses = await guessTags(mentions, texts, { namespace: subject.namespace, outputs, catalog });
    searched.push({ plain, mentions, inClear, guesses });
  }

  // One question for all the documents, since most that have a digest have it from another registry.
  const wanted = searched.map(({ mentions, guesses }) =>
    [...mentions.digests].filter(([, { isLoose }]) => isLoose || guesses.repositories.length > 0),
  );
  const located = await catalog.locate([...new Set(wanted.flat().map(([digest]) => digest))]);

  return searched.map(({ plain, mentions: { references }, inClear, guesses }, index) => {
    const named = new Set(guesses.repositories.map(formatRepository));
    const byDigest = (wanted[index] ?? []).flatMap(([digest, { isLoose }]) =>
      (located.get(digest) ?? []).flatMap((reference) => {
        if (named.has(formatRepository(reference))) return foundBy("parts", [reference]);
        return foundBy("digest", isLoose ? [reference] : []);
      }),
    );
    const all = distinct([
      ...plain,
      ...foundBy("reference", references.slice(0, inClear)),
      ...foundBy("encoded reference", references.slice(inClear)),
      ...foundBy("parts", guesses.tags),
      ...byDigest,
    ]);
    return { plain, more: all.slice(plain.length) };
  });
}

export function isGuess({ by }: Found): boolean {
  return by === "parts" || by === "digest";
}

function read(subject: Subject, names: RegistryNames): Contents & { plain: Found[] } {
  const contents = contentsOf(subject.document, subject.namespace, subject.encodedKey);
  const text = unescaped(contents.text);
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

function foundBy(by: Found["by"], references: LocalReference[]): Found[] {
  return references.map((reference) => ({ reference, by }));
}

function distinct(found: Found[]): Found[] {
  return uniqueBy(found, ({ reference }) => formatPulled(reference));
}
