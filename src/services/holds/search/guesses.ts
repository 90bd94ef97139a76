import { formatPulled, type LocalReference, type RepositoryName } from "#core/images/registry-names";
import { uniqueBy } from "#core/support/collections";
import type { Pace } from "#core/support/pace";
import type { Cacheable } from "./cache.ts";
import type { Catalog } from "./catalog.ts";
import type { Mentions, PartialName } from "./mentions.ts";
import { findWords, type Vocabulary } from "./vocabulary.ts";

export interface Guesses extends Cacheable {
  tags: LocalReference[];
  /** Those that are named with no tag. Any digest of the object may be one of theirs. */
  repositories: RepositoryName[];
}

interface GuessOptions {
  namespace: string | undefined;
  outputs: LocalReference[];
  catalog: Catalog;
  pace: Pace;
}

/**
 * Puts the parts of names together. A repository with no tag stands for `latest`, and for each of its tags that is a
 * word of the texts. `outputs` are tags that the object writes, and so does not need.
 */
export async function guessTags(
  mentions: Mentions,
  texts: string[],
  { namespace, outputs, catalog, pace }: GuessOptions,
): Promise<Guesses> {
  const named = uniqueBy(await withProjects(mentions, texts, { namespace, catalog, pace }), formatPulled);
  const written = new Set(outputs.map(formatPulled));
  const tags: LocalReference[] = [];
  const consulted: Guesses["consulted"] = [];
  const repositories = new Map<RepositoryName, Vocabulary>();
  for (const reference of named) {
    await pace();
    const existing = await catalog.tagsOf(reference);
    consulted.push({ repository: reference, tags: existing.fingerprint });
    if (!reference.tag) repositories.set(reference, existing);
    else if (existing.has(reference.tag) && !written.has(formatPulled(reference))) tags.push(reference);
  }
  if (repositories.size === 0) return { tags, consulted, repositories: [] };

  const words = await findWords(texts, [...repositories.values()], pace);
  for (const [index, [repository, existing]] of [...repositories].entries()) {
    for (const tag of ["latest", ...(words[index] ?? [])]) if (existing.has(tag)) tags.push({ ...repository, tag });
  }
  return { tags, consulted, repositories: [...repositories.keys()] };
}

/** A stream with no project may be in the object's own, or in any that is a word of the texts. */
async function withProjects(
  { partial, namesRegistry }: Mentions,
  texts: string[],
  { namespace, catalog, pace }: Omit<GuessOptions, "outputs">,
): Promise<LocalReference[]> {
  const isInOthers = ({ project, stream }: PartialName) =>
    !project && catalog.named(stream).some((repository) => repository.project !== namespace);
  const needsWords = namesRegistry || [...partial.values()].some(isInOthers);
  const [words = new Set<string>()] = needsWords ? await findWords(texts, [catalog.names], pace) : [];
  const names: PartialName[] = [
    ...partial.values(),
    ...(namesRegistry ? [...words].map((stream) => ({ stream })) : []),
  ];
  return names.flatMap(({ project, stream, tag }) =>
    catalog
      .named(stream)
      .filter((one) => (project ? one.project === project : one.project === namespace || words.has(one.project)))
      .map((one) => ({ project: one.project, stream, tag })),
  );
}
