import type { Tx } from "#core/store/store";
import type { Db, Tables } from "#core/store/tables";
import type { Repository } from "./repositories.ts";

/** Why a spec tag has not got the image that it asks for. `reason` is one of Kubernetes's, such as NotFound. */
export type ImportFailure = Omit<Tables["import_failures"], "repository_id" | "tag">;

/** A repository's import failures, by tag. */
export async function readFailures(db: Db, { id }: Repository): Promise<Map<string, ImportFailure>> {
  const rows = await db.selectFrom("import_failures").selectAll().where("repository_id", "=", id).execute();
  return new Map(rows.map((row) => [row.tag, row]));
}

export async function noteFailure(
  { db, now }: Tx,
  { id }: Repository,
  tag: string,
  failure: Omit<ImportFailure, "since">,
): Promise<void> {
  await db
    .insertInto("import_failures")
    .values({ repository_id: id, tag, since: now, ...failure })
    .onConflict((conflict) => conflict.columns(["repository_id", "tag"]).doUpdateSet(failure))
    .execute();
}

/** Clears the import failure of one tag, or of all. */
export async function clearFailures({ db }: Tx, { id }: Repository, tag?: string): Promise<void> {
  const all = db.deleteFrom("import_failures").where("repository_id", "=", id);
  await (tag === undefined ? all : all.where("tag", "=", tag)).execute();
}
