import { existsSync } from "node:fs";
import type { BlobStore } from "#core/store/blob-store";
import { checkDatabase } from "#core/store/sqlite";
import type { Store } from "#core/store/store";
import { Failure, messageOf } from "#core/support/errors";
import type { DataDirectory } from "./data-directory.ts";
import { tryLockForServing } from "./process.ts";
import { openBlobs, openStore, type StorageConfig, storeAddress } from "./storage.ts";

/**
 * Works on the store of a data directory from which no server runs, and keeps one from starting meanwhile.
 * Undefined if one runs, or if this is no data directory. A damaged SQLite file is refused.
 */
export async function withIdleStore<T>(
  data: DataDirectory,
  findStorage: () => Promise<StorageConfig>,
  work: (store: Store, bytes: BlobStore) => Promise<T>,
): Promise<T | undefined> {
  const lock = (await data.isClaimed()) ? await tryLockForServing(data) : undefined;
  if (!lock) return undefined;
  let [store, bytes]: [Store?, BlobStore?] = [];
  try {
    const storage = await findStorage();
    const file = storage.store.url ? undefined : storeAddress(data, storage);
    if (file && !existsSync(file)) throw new Failure(`there is no store at ${file}`);
    store = await openStore(data, storage);
    const damage = file ? await checkDatabase(store.db).catch((error: unknown) => [messageOf(error)]) : [];
    if (damage.length > 0) throw new Failure(`${file} is damaged; restore it from a backup:\n${damage.join("\n")}`);
    bytes = await openBlobs(data, store, storage);
    return await work(store, bytes);
  } finally {
    bytes?.close?.();
    await store?.close();
    lock.release();
  }
}
