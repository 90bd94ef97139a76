import type { RepositoryName } from "#core/images/registry-names";
import type { Repository } from "#core/images/repositories";
import { type SpecTag, specTagsIn } from "#core/images/spec-tags";
import type { Db } from "#core/store/tables";
import { BATCH_SIZE, type Pace, pages } from "#core/support/pace";
import { isPending, readImportStates } from "./record.ts";

// Which of a stream's tags are to be imported. A change that concerns none of them reads none of them.

/** The reasons of failures that are retried. */
const TRANSIENT = ["ServiceUnavailable", "TooManyRequests", "Timeout"];

function importedTags(db: Db, stream: RepositoryName) {
  return specTagsIn(db, stream).where("import_generation", "is not", null);
}

export async function hasImportedTags(db: Db, stream: RepositoryName): Promise<boolean> {
  return Boolean(
    await importedTags(db, stream).select("name").orderBy("import_generation").limit(1).executeTakeFirst(),
  );
}

/** The tags that changed after a generation, and have not been tried since. */
export async function pendingTags(db: Db, repository: Repository, after: number, pace: Pace): Promise<string[]> {
  const names: string[] = [];
  for await (const tags of changedAfter(db, repository, after, pace)) {
    const states = await readImportStates(db, repository, tags);
    for (const tag of tags) if (isPending(tag, states.get(tag.name))) names.push(tag.name);
  }
  return names;
}

export async function scheduledTags(db: Db, repository: Repository, pace: Pace): Promise<string[]> {
  const names: string[] = [];
  for await (const tags of changedAfter(db, repository, -1, pace))
    for (const { name, importPolicy } of tags) if (importPolicy?.scheduled) names.push(name);
  return names;
}

/** The tags whose last import failed for a reason that may pass. */
export async function failingTags(db: Db, repository: Repository, limit?: number): Promise<string[]> {
  const imported = importedTags(db, repository).select("name");
  const failing = db
    .selectFrom("import_failures")
    .select("tag")
    .where("repository_id", "=", repository.id)
    .where("reason", "in", TRANSIENT)
    .where((e) => e.exists(imported.where("name", "=", e.ref("import_failures.tag"))));
  return (await (limit ? failing.limit(limit) : failing).execute()).map(({ tag }) => tag);
}

function changedAfter(db: Db, stream: RepositoryName, generation: number, pace: Pace): AsyncGenerator<SpecTag[]> {
  const all = importedTags(db, stream).select("body").orderBy("import_generation").orderBy("name");
  return pages<SpecTag>(BATCH_SIZE, pace, async (last, size) => {
    const next = all.where((e) =>
      last
        ? e(e.refTuple("import_generation", "name"), ">", e.tuple(last.generation ?? 0, last.name))
        : e("import_generation", ">", generation),
    );
    return (await next.limit(size).execute()).map(({ body }) => JSON.parse(body));
  });
}
