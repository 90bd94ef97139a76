import { rm } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import type { BlobStore } from "#core/store/blob-store";
import { FileBlobStore } from "#core/store/file-blob-store";
import { withoutSecrets } from "#core/store/postgres/url";
import { ReadOnlyStore } from "#core/store/read-only";
import { readSetting } from "#core/store/settings";
import { compareText } from "#core/support/collections";
import { Failure, UsageError } from "#core/support/errors";
import { VERSION } from "#core/support/version";
import { saveEtcd } from "#operations/cluster/etcd-snapshot";
import { runningCluster, withClusterLock } from "#operations/cluster/run-record";
import { readSettings } from "#operations/cluster/settings";
import { seenFromHost } from "#operations/cluster/storage";
import type { DataDirectory } from "#runtime/config/data-directory";
import {
  openBlobs,
  recallStorage,
  refuseHalfRestored,
  type StorageConfig,
  storeAddress,
} from "#runtime/config/storage";
import { ArchiveWriter } from "./archive.ts";
import { type BackupProgress, type BackupSummary, readContents, readFiles, summarize } from "./contents.ts";
import { CLUSTER_FILES, ETCD_FOLDER, ETCD_SNAPSHOT, isRebuilt, KEY_FILES } from "./data-files.ts";
import { type FileEntry, rawName } from "./file-entry.ts";
import { DamagedBackup } from "./manifest.ts";
import { FileSaver } from "./save-files.ts";
import { saveStore } from "./save-store.ts";

/** The summary of a backup that has been committed, with what this run added to it. */
export interface BackupResult extends BackupSummary {
  /** How many of its bytes the folder did not have before. */
  addedBytes: number;
  /** The files that kept changing while they were read. */
  unsteady: string[];
}

interface Job {
  data: DataDirectory;
  store: ReadOnlyStore;
  bytes: BlobStore;
  archive: ArchiveWriter;
  reporter: BackupProgress;
  hasKeys: boolean;
  hasCluster: boolean;
}

/** Brings the backup in a folder up to date. It only reads the store, which may be in use. */
export async function createBackup(
  folder: string,
  data: DataDirectory,
  given: StorageConfig,
  reporter: BackupProgress,
): Promise<BackupResult> {
  if (`${resolve(folder)}${sep}`.startsWith(`${data.root}${sep}`))
    throw new UsageError(`${folder} is in the data directory; a backup belongs outside it`);
  const storage = seenFromHost(given);
  const hasKeys = await isStoreOfDirectory(data, storage);
  const hasCluster = hasKeys && (await readSettings(data)) !== undefined;
  const store = await ReadOnlyStore.open(storeAddress(data, storage));
  let [bytes, archive]: [BlobStore?, ArchiveWriter?] = [];
  try {
    await refuseHalfRestored(store);
    const predatesPairing = !storage.blobs.s3 && !(await readSetting(store.db, "blobs"));
    bytes = await (predatesPairing ? FileBlobStore.open(data.path("store")) : openBlobs(data, store, storage));
    archive = await ArchiveWriter.open(folder);
    const job = { data, store, bytes, archive, reporter, hasKeys, hasCluster };
    // The cluster must not start, stop or change its nodes meanwhile.
    return await (hasCluster ? withClusterLock(data, reporter.step, () => save(job)) : save(job));
  } finally {
    archive?.close();
    bytes?.close?.();
    await store.close();
  }
}

/** Whether a store is the data directory's own. A configuration may name one that has nothing to do with it. */
async function isStoreOfDirectory(data: DataDirectory, { store }: StorageConfig): Promise<boolean> {
  const [named, own] = [store.url, seenFromHost(await recallStorage(data)).store.url];
  return (await data.isClaimed()) && (named && withoutSecrets(named)) === (own && withoutSecrets(own));
}

/** etcd is saved just before the tables, which therefore have every image that its workloads held. */
async function save(job: Job): Promise<BackupResult> {
  const { data, store, bytes, archive, reporter, hasKeys, hasCluster } = job;
  const saver = new FileSaver(archive, await earlierFiles(job), isRebuilt);
  const saveFile = (path: string) => saver.save(rawName(join(data.root, path)), path);
  const running = hasCluster ? await runningCluster(data) : undefined;
  const etcdFile = data.path("run", "etcd.snapshot");
  let createdAt = "";
  async function beforeSnapshot(): Promise<void> {
    if (running) await saveEtcd(data, running.owner, etcdFile, reporter.step);
    createdAt = new Date().toISOString();
  }

  reporter.step(`Copying the blobs and the tables of ${store.location}`);
  const saved = await saveStore(archive, { store, bytes, beforeSnapshot, onProgress: reporter.advance });
  if (hasCluster) reporter.step("Copying etcd, the keys and the volumes");
  if (running) await saver.save(rawName(etcdFile), ETCD_SNAPSHOT).finally(() => rm(etcdFile));
  else if (hasCluster) await saveFile(ETCD_FOLDER);
  if (hasKeys) for (const path of [...KEY_FILES, ...(hasCluster ? CLUSTER_FILES : [])]) await saveFile(path);

  const files = await archive.addList(saver.entries.sort((a, b) => compareText(a.path, b.path)));
  const contents = await readContents(archive, { createdAt, version: VERSION, ...saved, files, hasCluster });
  await archive.commit(contents.manifest, new Set(contents.objects.map(({ digest }) => digest)));
  return { ...summarize(archive, contents), addedBytes: archive.added, unsteady: saver.unsteady };
}

/** The previous backup's files. Refuses another store's backup, such as a lost one's that an empty store replaced. */
async function earlierFiles({ archive, store }: Job): Promise<FileEntry[]> {
  const manifest = await archive.findManifest();
  if (!manifest) return [];
  const ours = [undefined, await readSetting(store.db, "id"), await readSetting(store.db, "restored-from")];
  if (!ours.includes(manifest.store.id))
    throw new Failure(`${archive.folder} has the backup of another store, which would be lost; name another folder`);
  // A damaged list is ignored, since it only saves reading unchanged files again.
  return readFiles(archive, manifest).catch((error) => (error instanceof DamagedBackup ? [] : Promise.reject(error)));
}
