import { sql } from "kysely";
import type { Db } from "#core/store/tables";
import { inBatches } from "#core/support/pace";
import type { Digest } from "./digest.ts";
import type { LocalReference, RepositoryName } from "./registry-names.ts";
import { repositoryOfStream } from "./repositories.ts";

// What the search for holds asks of the store.

/** Every tag that a repository has had. A deleted tag counts, since it resolves while something names it. */
export async function listTagsEver(db: Db, name: RepositoryName): Promise<string[]> {
  const repository = await repositoryOfStream(db, name);
  const events = db.selectFrom("tag_events").where("repository_id", "=", repository?.id ?? 0);
  return (await events.select("tag").distinct().execute()).map(({ tag }) => tag);
}

/** One reference for each repository that has one of these images, in the trash or out of it. */
export async function locateImages(db: Db, digests: Digest[]): Promise<LocalReference[]> {
  const links = db
    .selectFrom("repository_images")
    .innerJoin("repositories", "repositories.id", "repository_id")
    .select(["project", "stream", "digest"]);
  return inBatches(digests, (some) => links.where("digest", "in", some).execute());
}

/** The tags made by `oc tag --reference` that point at an image under one of these hosts. */
export function listReferenceTags(db: Db, hosts: readonly string[]): Promise<(LocalReference & { source: string })[]> {
  return db
    .selectFrom("tag_events as event")
    .innerJoin("repositories", "repositories.id", "event.repository_id")
    .select(["project", "stream", "tag", "source"])
    .where("source", "is not", null)
    .where((e) => e.or(hosts.map((host) => e(sql`lower(source)`, "like", `${host}/%`))))
    .where("event.id", "=", ({ selectFrom }) =>
      selectFrom("tag_events")
        .select(({ fn }) => fn.max("tag_events.id").as("newest"))
        .whereRef("tag_events.repository_id", "=", "event.repository_id")
        .whereRef("tag_events.tag", "=", "event.tag"),
    )
    .$narrowType<{ source: string }>()
    .execute();
}
