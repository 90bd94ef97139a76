import { sum, uniqueBy } from "#core/support/collections";
import { forEachConcurrently } from "#core/support/concurrency";
import { Archive } from "./archive.ts";
import { ALL_FILES } from "./data-files.ts";
import type { FileEntry } from "./file-entry.ts";
import type { BackupManifest, BackupObject } from "./manifest.ts";
import { requireContained } from "./restore-files.ts";
import { copiedTables, savedTable } from "./tables.ts";

/** All that a backup's manifest refers to. `objects` has each file of the backup once, with those of the blobs. */
export interface BackupContents {
  manifest: BackupManifest;
  blobs: BackupObject[];
  files: FileEntry[];
  objects: BackupObject[];
}

/** What `berth backup` reports of a backup. The fields are part of its JSON output. */
export interface BackupSummary {
  folder: string;
  createdAt: string;
  version: string;
  hasCluster: boolean;
  blobs: number;
  files: number;
  bytes: number;
}

/** Receives the progress of a backup, a restore or a verification. Each `step` ends the one before. */
export interface BackupProgress {
  step(line: string): void;
  /** The progress of the current step, in bytes. */
  advance(done: number, total: number): void;
}

const OBJECTS_AT_ONCE = 8;

export async function readContents(archive: Archive, manifest: BackupManifest): Promise<BackupContents> {
  const blobs: BackupObject[] = [];
  for await (const { digest, size } of archive.readList<BackupObject>(savedTable(archive, manifest, "blobs")))
    blobs.push({ digest, size });
  const files = await readFiles(archive, manifest);
  const tables = (await copiedTables(manifest.store.format)).map(({ name }) => savedTable(archive, manifest, name));
  const objects = [manifest.files, ...tables, ...blobs, ...files.flatMap(({ content }) => content ?? [])];
  return { manifest, blobs, files, objects: uniqueBy(objects, ({ digest }) => digest) };
}

export async function readFiles(archive: Archive, manifest: BackupManifest): Promise<FileEntry[]> {
  const files: FileEntry[] = [];
  for await (const entry of archive.readList<FileEntry>(manifest.files)) files.push(entry);
  requireContained(archive, files, ALL_FILES);
  return files;
}

/** Reads every byte, and throws at the first damage. */
export function verifyContents(archive: Archive, { objects }: BackupContents, reporter: BackupProgress): Promise<void> {
  reporter.step(`Checking the backup in ${archive.folder}`);
  return forEachObject(objects, reporter, (object) => archive.check(object));
}

export async function forEachObject(
  objects: BackupObject[],
  reporter: BackupProgress,
  work: (object: BackupObject) => Promise<void>,
) {
  const total = sum(objects.map(({ size }) => size));
  let done = 0;
  await forEachConcurrently(objects, OBJECTS_AT_ONCE, async (object) => {
    await work(object);
    done += object.size;
    reporter.advance(done, total);
  });
}

export function summarize({ folder }: Archive, { manifest, blobs, files, objects }: BackupContents): BackupSummary {
  const { createdAt, version, hasCluster } = manifest;
  const counts = { blobs: blobs.length, files: files.filter(({ content }) => content).length };
  return { folder, createdAt, version, hasCluster, ...counts, bytes: sum(objects.map(({ size }) => size)) };
}

/** Reads a whole backup, and throws at the first damage. */
export async function verifyBackup(folder: string, reporter: BackupProgress): Promise<BackupSummary> {
  const archive = new Archive(folder);
  const contents = await readContents(archive, await archive.manifest());
  await verifyContents(archive, contents, reporter);
  return summarize(archive, contents);
}
