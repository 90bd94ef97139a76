import { rm } from "node:fs/promises";
import type { BlobStore } from "#core/store/blob-store";
import { openBlobStore } from "#core/store/open-blob-store";
import { readSetting } from "#core/store/settings";
import { Store, type StoreAccess } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { Failure } from "#core/support/errors";
import { formatJson, readJsonIfPresent, rewriteFile } from "#core/support/files";
import type { Config } from "./config.ts";
import type { DataDirectory } from "./data-directory.ts";

/** Where the tables and the blobs are. What is not named is in the data directory. */
export type StorageConfig = Pick<Config, "store" | "blobs">;

const recordFile = (data: DataDirectory) => data.path("store", "elsewhere.json");

/** The URL of a PostgreSQL database, or else the data directory's SQLite file. */
export function storeAddress(data: DataDirectory, { store }: Pick<StorageConfig, "store">): string {
  return store.url ?? data.path("store", "berth.db");
}

/** Opens, and migrates or creates, the store that a configuration names. */
export async function openStore(data: DataDirectory, storage: Pick<StorageConfig, "store">): Promise<Store> {
  const store = await Store.open(storeAddress(data, storage), Date.now, { reserve: true });
  await refuseHalfRestored(store).catch(async (error: unknown) => {
    await store.close();
    throw error;
  });
  return store;
}

export async function refuseHalfRestored({ db, location }: { db: Db; location: string }): Promise<void> {
  if (await readSetting(db, "restoring"))
    throw new Failure(`a restore into ${location} has not finished; if it was interrupted, run it again`);
}

export function openBlobs(data: DataDirectory, store: StoreAccess, { blobs }: StorageConfig): Promise<BlobStore> {
  return openBlobStore(store, data.path("store"), blobs.s3);
}

/** Records external storage in the data directory, so that later commands find it without --config. */
export function rememberStorage(data: DataDirectory, { store, blobs }: StorageConfig): Promise<void> {
  return store.url || blobs.s3
    ? rewriteFile(recordFile(data), formatJson({ store, blobs }))
    : rm(recordFile(data), { force: true });
}

export async function recallStorage(data: DataDirectory): Promise<StorageConfig> {
  return (await readJsonIfPresent<StorageConfig>(recordFile(data))) ?? { store: {}, blobs: {} };
}
