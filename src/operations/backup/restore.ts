import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { BlobStore } from "#core/store/blob-store";
import { syncToDisk } from "#core/store/file-transfer";
import { STORE_FORMAT } from "#core/store/migrate";
import { ReadOnlyStore } from "#core/store/read-only";
import { readSetting, writeSetting } from "#core/store/settings";
import { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { Failure } from "#core/support/errors";
import { releaseFromCluster } from "#features/projects/namespace-copies";
import { removeAllCredentials } from "#features/users/tokens";
import { restoreEtcd } from "#operations/cluster/etcd-snapshot";
import { readSettings, writeSettings } from "#operations/cluster/settings";
import { seenFromHost } from "#operations/cluster/storage";
import { newAdminToken, readAccess, writeAccess } from "#runtime/config/access";
import type { DataDirectory } from "#runtime/config/data-directory";
import { lockForServing } from "#runtime/config/process";
import { openBlobs, rememberStorage, type StorageConfig, storeAddress } from "#runtime/config/storage";
import { Archive } from "./archive.ts";
import {
  type BackupContents,
  type BackupProgress,
  type BackupSummary,
  forEachObject,
  readContents,
  summarize,
  verifyContents,
} from "./contents.ts";
import { ALL_FILES, ETCD_SNAPSHOT, KEY_FILES, keepsItsOwner, SIGNING_KEY } from "./data-files.ts";
import type { BackupObject } from "./manifest.ts";
import { restoreFiles } from "./restore-files.ts";
import { copiedTables, fillTables, tablesInUse, withCurrentRows } from "./tables.ts";

/** Where and how to restore a backup. The store and the data directory must be empty. */
export interface RestoreOptions {
  data: DataDirectory;
  storage: StorageConfig;
  /** Leaves out the local cluster, and frees the store to serve another cluster. */
  newCluster?: boolean | undefined;
  /** For a move. Otherwise all tokens and passwords end, since any of them may have been revoked after the backup. */
  keepTokens?: boolean | undefined;
}

/** The summary of a restored backup, with how many users' tokens were revoked. */
export interface RestoreResult extends BackupSummary {
  endedTokens: number;
}

interface Job extends RestoreOptions {
  archive: Archive;
  contents: BackupContents;
  reporter: BackupProgress;
}

/**
 * Rebuilds a backup in an empty store and data directory. The tables are filled last, in one transaction. Until then
 * no server starts on the store, and the same command goes on from where it was interrupted.
 */
export async function restoreBackup(
  folder: string,
  options: RestoreOptions,
  reporter: BackupProgress,
): Promise<RestoreResult> {
  const { data, storage, newCluster } = options;
  const archive = new Archive(folder);
  const contents = await readContents(archive, await archive.manifest());
  const hasCluster = contents.manifest.hasCluster && !newCluster;
  if (hasCluster && process.getuid?.() !== 0)
    throw new Failure("restoring a local cluster takes root; with --new-cluster, only its store is restored");
  // Checking this first saves a long verification, and a store that is refused is not even migrated.
  const existing = await ReadOnlyStore.open(storeAddress(data, seenFromHost(storage))).catch(() => undefined);
  await requireEmpty(data, existing).finally(() => existing?.close());
  await verifyContents(archive, contents, reporter);

  await data.claim();
  const lock = await lockForServing(data);
  let store: Store | undefined;
  try {
    store = await Store.open(storeAddress(data, seenFromHost(storage)));
    const endedTokens = await restoreInto(store, { ...options, archive, contents, reporter }, hasCluster);
    return { ...summarize(archive, contents), hasCluster, endedTokens };
  } finally {
    await store?.close();
    lock.release();
  }
}

async function requireEmpty(data: DataDirectory, store: { db: Db; location: string } | undefined): Promise<void> {
  const used = store ? await tablesInUse(store.db, Number(await readSetting(store.db, "format"))) : [];
  if (used.length > 0) throw new Failure(`the store at ${store?.location} is not empty: it has ${used.join(", ")}`);
  const isResumed = store && (await readSetting(store.db, "restoring")) === data.root;
  if (!isResumed && (await data.isClaimed()) && ALL_FILES.some((path) => existsSync(join(data.root, path))))
    throw new Failure(`${data.root} is not empty: it has keys or a cluster. Name a new data directory with --data.`);
}

/** Restores the blobs, the files and then the tables. Returns how many tokens it revoked. */
async function restoreInto(store: Store, job: Job, hasCluster: boolean): Promise<number> {
  const { data, storage, archive, contents, reporter } = job;
  const bytes = await openBlobs(data, store, seenFromHost(storage));
  try {
    await store.write(async ({ db }) => {
      await requireEmpty(data, { db, location: store.location });
      await writeSetting(db, "restoring", data.root);
    });
    await rememberStorage(data, storage);
    reporter.step("Restoring the blobs");
    await forEachObject(contents.blobs, reporter, (blob) => restoreBlob(archive, store, bytes, blob));
  } finally {
    bytes.close?.();
  }
  await restoreDataFiles(job, hasCluster);

  reporter.step(`Restoring the tables in ${store.location}`);
  const { manifest } = contents;
  const tables = await copiedTables(STORE_FORMAT);
  return withCurrentRows(archive, manifest, data.path("store", "scratch.db"), (rowsOf) =>
    store.write(async (tx) => {
      await requireEmpty(data, { db: tx.db, location: store.location });
      await fillTables(tx.db, tables, rowsOf);
      if (job.newCluster) await releaseFromCluster(tx);
      if (manifest.store.id) await writeSetting(tx.db, "restored-from", manifest.store.id);
      await tx.db.deleteFrom("settings").where("key", "=", "restoring").execute();
      if (job.keepTokens) return 0;
      if (hasCluster) await writeSetting(tx.db, "reissue-account-tokens", "true");
      return removeAllCredentials(tx);
    }),
  );
}

async function restoreBlob(archive: Archive, store: Store, bytes: BlobStore, blob: BackupObject): Promise<void> {
  if ((await bytes.size(blob.digest)) === blob.size) return;
  const upload = randomUUID();
  await bytes.createUpload(upload);
  await bytes.appendToUpload(upload, 0, archive.read(blob));
  const arrival = await bytes.commitUpload(upload, blob.size, blob.digest);
  if (arrival) await store.write(arrival.record).then(arrival.tidy);
}

async function restoreDataFiles({ data, storage, archive, contents, reporter, keepTokens }: Job, hasCluster: boolean) {
  if (hasCluster) reporter.step("Restoring etcd, the keys and the volumes");
  for (const path of ALL_FILES) await rm(join(data.root, path), { recursive: true, force: true });
  const entries = contents.files
    .filter(({ path }) => hasCluster || KEY_FILES.includes(path.split("/")[0] ?? ""))
    .filter(({ path }) => keepTokens || path !== SIGNING_KEY)
    .map((entry) => (keepsItsOwner(entry.path) ? entry : { ...entry, uid: undefined, gid: undefined }));
  await restoreFiles(archive, entries, data.root);
  const access = await readAccess(data);
  if (access && !keepTokens) await writeAccess(data, { ...access, token: newAdminToken() });

  const snapshot = join(data.root, ETCD_SNAPSHOT);
  if (existsSync(snapshot)) await restoreEtcd(data, snapshot, reporter.step).then(() => rm(snapshot));
  // The cluster must not go back to the database and the bucket that it was backed up from.
  const settings = await readSettings(data);
  const { store, blobs } = storage;
  if (settings) await writeSettings(data, { ...settings, config: { ...settings.config, store, blobs } });
  for (const folder of [data.path("cluster"), data.root]) await syncToDisk(folder);
}
