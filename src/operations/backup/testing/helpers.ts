import { join } from "node:path";
import { vi } from "vitest";
import { STORE_FORMAT } from "#core/store/migrate";
import { ReadOnlyStore } from "#core/store/read-only";
import { readRows } from "#core/store/rows";
import { scratchFolder } from "#core/support/testing/scratch";
import { DataDirectory } from "#runtime/config/data-directory";
import { withIdleStore } from "#runtime/config/idle-store";
import { recallStorage, type StorageConfig, storeAddress } from "#runtime/config/storage";
import { answerStoreCheck } from "#services/registry/store-check";
import type { BackupProgress } from "../contents.ts";
import { copiedTables } from "../tables.ts";

/** For a file whose tests choose each store themselves, also in a run that is meant to be on PostgreSQL. */
export function ignoreTestStore(): void {
  vi.stubEnv("BERTH_TEST_POSTGRES", "");
}

export const LOCAL: StorageConfig = { store: {}, blobs: {} };
export const SILENT: BackupProgress = { step: () => undefined, advance: () => undefined };

/** A path that does not exist yet, and is removed when the test ends. */
export function newPath(): string {
  return join(scratchFolder(), "new");
}

export function newData(): DataDirectory {
  return new DataDirectory(newPath());
}

/** The rows of each table that a backup has, as sorted JSON, without the settings that are each store's own. */
export async function rowsOf(data: DataDirectory): Promise<Record<string, string[]>> {
  const store = await ReadOnlyStore.open(storeAddress(data, await recallStorage(data)));
  const found: Record<string, string[]> = {};
  try {
    for (const table of await copiedTables(STORE_FORMAT)) {
      const rows: string[] = [];
      await store.read(async (db) => {
        for await (const row of readRows(db, table)) rows.push(JSON.stringify(row));
      });
      found[table.name] = rows.filter((row) => !/^{"key":"(id|blobs|restored-from)"/.test(row)).sort();
    }
  } finally {
    await store.close();
  }
  return found;
}

/** What `berth fsck` finds in a data directory from which no server runs. */
export function problemsIn(data: DataDirectory): Promise<unknown[] | undefined> {
  return withIdleStore(
    data,
    () => recallStorage(data),
    async (store, bytes) => {
      const problems: unknown[] = [];
      let from: string | undefined;
      do {
        const step = await answerStoreCheck(store, bytes, from);
        problems.push(...step.problems);
        from = step.next;
      } while (from);
      return problems;
    },
  );
}
