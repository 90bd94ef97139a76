import type { Digest } from "#core/images/digest";
import { formatRepository, type LocalReference, type RepositoryName } from "#core/images/registry-names";
import { groupBy } from "#core/support/collections";
import { Memo } from "#core/support/memo";
import { Vocabulary } from "./vocabulary.ts";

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
  /** The names of all projects and streams. */
  readonly names: Vocabulary;
  readonly #source: CatalogSource;
  readonly #byStream: Map<string, RepositoryName[]>;
  readonly #tags = new Memo();

  constructor(source: CatalogSource) {
    this.#source = source;
    this.#byStream = groupBy(source.repositories, ({ stream }) => stream);
    this.names = new Vocabulary(source.repositories.flatMap(({ project, stream }) => [project, stream]));
  }

  /** The repositories of this name, in any project. */
  named(stream: string): readonly RepositoryName[] {
    return this.#byStream.get(stream) ?? [];
  }

  has({ project, stream }: RepositoryName): boolean {
    return this.named(stream).some((repository) => repository.project === project);
  }

  tagsOf(repository: RepositoryName): Promise<Vocabulary> {
    return this.#tags.once(
      formatRepository(repository),
      async () => new Vocabulary(await this.#source.tagsOf(repository)),
    );
  }

  async locate(digests: Digest[]): Promise<Map<Digest | undefined, LocalReference[]>> {
    return groupBy(digests.length > 0 ? await this.#source.locate(digests) : [], ({ digest }) => digest);
  }
}
