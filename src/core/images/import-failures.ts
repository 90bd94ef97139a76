import type { Tx } from "#core/store/store";
import type { Db, Tables } from "#core/store/tables";
import { batches, inBatches, type Pace } from "#core/support/pace";
import type { Repository } from "./repositories.ts";

/** Why a spec tag has not got the image that it asks for. `reason` is one of Kubernetes's, such as NotFound. */
export type ImportFailure = Omit<Tables["import_failures"], "repository_id" | "tag">;

export type FailedTag = Omit<ImportFailure, "since"> & { tag: string };

/** The import failures of these tags. */
export async function readFailures(
  db: Db,
  { id }: Repository,
  tags: string[],
  pace?: Pace,
): Promise<Map<string, ImportFailure>> {
  const all = db.selectFrom("import_failures").selectAll().where("repository_id", "=", id);
  const rows = await inBatches(tags, (some) => all.where("tag", "in", some).execute(), pace);
  return new Map(rows.map((row) => [row.tag, row]));
}

export async function noteFailures({ db, now }: Tx, { id }: Repository, failures: FailedTag[]): Promise<void> {
  for await (const some of batches(failures)) {
    await db
      .insertInto("import_failures")
      .values(some.map((failure) => ({ repository_id: id, since: now, ...failure })))
      .onConflict((conflict) =>
        conflict.columns(["repository_id", "tag"]).doUpdateSet(({ ref }) => ({
          generation: ref("excluded.generation"),
          reason: ref("excluded.reason"),
          message: ref("excluded.message"),
        })),
      )
      .execute();
  }
}

/** Clears the import failures of these tags, or of all. */
export async function clearFailures({ db }: Tx, { id }: Repository, tags?: string[]): Promise<void> {
  const all = db.deleteFrom("import_failures").where("repository_id", "=", id);
  await (tags ? inBatches(tags, (some) => all.where("tag", "in", some).execute()) : all.execute());
}
