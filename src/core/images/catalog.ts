import { sql } from "kysely";
import type { Db } from "#core/store/tables";
import { streamTable } from "./streams.ts";

/** A page of the names of all image streams, as `project/stream`, in order. */
export async function listCatalog(db: Db, after: string, limit: number): Promise<string[]> {
  const name = sql<string>`namespace || '/' || name`;
  const rows = await db
    .selectFrom("objects")
    .select(name.as("repository"))
    .where("resource", "=", streamTable.resource)
    .where(name, ">", after)
    .orderBy("repository")
    .limit(limit)
    .execute();
  return rows.map(({ repository }) => repository);
}
