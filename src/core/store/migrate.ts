import { Failure } from "#core/support/errors";
import { initial } from "./migrations/001-initial.ts";
import { furtherClusters } from "./migrations/002-further-clusters.ts";
import { bucket } from "./migrations/003-bucket.ts";
import { buildLogs } from "./migrations/004-build-logs.ts";
import { consolePasses } from "./migrations/005-console-passes.ts";
import { guessedHolds } from "./migrations/006-guessed-holds.ts";
import { specTags } from "./migrations/007-spec-tags.ts";
import { auditEvents } from "./migrations/008-audit-events.ts";
import { readSetting, writeSetting } from "./settings.ts";
import type { Db } from "./tables.ts";

/**
 * A store's format is the number of migrations that it has run. A released one is never edited. Each is written for
 * SQLite, with Kysely's schema builder; postgres/dialect.ts translates its types.
 */
const MIGRATIONS = [initial, furtherClusters, bucket, buildLogs, consolePasses, guessedHolds, specTags, auditEvents];

export const STORE_FORMAT = MIGRATIONS.length;

/** Brings a store to a format, within the caller's transaction. A newer store is refused, untouched. */
export async function migrate(db: Db, location: string, target = STORE_FORMAT): Promise<void> {
  await db.schema
    .createTable("settings")
    .ifNotExists()
    .addColumn("key", "text", (column) => column.primaryKey())
    .addColumn("value", "text", (column) => column.notNull())
    .execute();
  const format = Number((await readSetting(db, "format")) ?? 0);
  requireKnownFormat(format, location);
  if (format >= target) return;
  for (const migration of MIGRATIONS.slice(format, target)) await migration(db);
  await writeSetting(db, "format", String(target));
}

export function requireKnownFormat(format: number, location: string): void {
  if (format > STORE_FORMAT) {
    throw new Failure(
      `the store at ${location} has format ${format}, from a newer Berth; this one reads up to ${STORE_FORMAT}`,
    );
  }
}
