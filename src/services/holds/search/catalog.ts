import type { Digest } from "../../../images/digest.ts";
import { formatRepository, type LocalReference, type RepositoryName } from "../../../images/registry-names.ts";
import { groupBy } from "../../../support/collections.ts";
import { Memo } from "../../../support/memo.ts";

/** What the registry has, as the server reads it from the store and a client from the API. */
export interface CatalogSource {
  repositories: readonly RepositoryName[];
  /** With those that were deleted, where that is known. */
  tagsOf(repository: RepositoryName): Promise<string[]>;
  /** One reference for each repository that has one of these images. */
  locate(digests: Digest[]): Promise<LocalReference[]>;
}

/** Tells the words that mean something in the registry from those that do not. It serves one search. */
export class Catalog {
  readonly #source: CatalogSource;
  readonly #byStream: Map<string, RepositoryName[]>;
  readonly #projects: Set<string>;
  readonly #tags = new Memo();

  constructor(source: CatalogSource) {
    this.#source = source;
    this.#byStream = groupBy(source.repositories, ({ stream }) => stream);
    this.#projects = new Set(source.repositories.map(({ project }) => project));
  }

  /** The repositories of this name, in any project. */
  named(stream: string): readonly RepositoryName[] {
    return this.#byStream.get(stream) ?? [];
  }

  has({ project, stream }: RepositoryName): boolean {
    return this.named(stream).some((repository) => repository.project === project);
  }

  isProjectOrStream(word: string): boolean {
    return this.#projects.has(word) || this.#byStream.has(word);
  }

  tagsOf(repository: RepositoryName): Promise<ReadonlySet<string>> {
    return this.#tags.once(formatRepository(repository), async () => new Set(await this.#source.tagsOf(repository)));
  }

  async locate(digests: Digest[]): Promise<Map<Digest | undefined, LocalReference[]>> {
    return groupBy(digests.length > 0 ? await this.#source.locate(digests) : [], ({ digest }) => digest);
  }
}
