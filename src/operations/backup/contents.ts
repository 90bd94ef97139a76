import { sum, uniqueBy } from "#core/support/collections";
import { forEachConcurrently } from "#core/support/concurrency";
import type { Archive } from "./archive.ts";
import { ALL_FILES } from "./data-files.ts";
import type { FileEntry } from "./file-entry.ts";
import type { Manifest, Piece } from "./manifest.ts";
import { requireContained } from "./restore-files.ts";
import { copiedTables, savedTable } from "./tables.ts";

/** All that a manifest leads to. */
export interface Contents {
  manifest: Manifest;
  blobs: Piece[];
  files: FileEntry[];
  pieces: Piece[];
}

export interface Summary {
  folder: string;
  createdAt: string;
  version: string;
  hasCluster: boolean;
  blobs: number;
  files: number;
  bytes: number;
}

export interface Reporter {
  step(line: string): void;
  /** In bytes, of the current step. */
  advance(done: number, total: number): void;
}

const PIECES_AT_ONCE = 8;

export async function readContents(archive: Archive, manifest: Manifest): Promise<Contents> {
  const blobs: Piece[] = [];
  for await (const { digest, size } of archive.readList<Piece>(savedTable(archive, manifest, "blobs")))
    blobs.push({ digest, size });
  const files = await readFiles(archive, manifest);
  const tables = (await copiedTables(manifest.store.format)).map(({ name }) => savedTable(archive, manifest, name));
  const pieces = [manifest.files, ...tables, ...blobs, ...files.flatMap(({ content }) => content ?? [])];
  return { manifest, blobs, files, pieces: uniqueBy(pieces, ({ digest }) => digest) };
}

export async function readFiles(archive: Archive, manifest: Manifest): Promise<FileEntry[]> {
  const files: FileEntry[] = [];
  for await (const entry of archive.readList<FileEntry>(manifest.files)) files.push(entry);
  requireContained(archive, files, ALL_FILES);
  return files;
}

/** Reads every byte, and throws at the first damage. */
export async function verifyContents(archive: Archive, { pieces }: Contents, reporter: Reporter): Promise<void> {
  reporter.step(`Checking the backup in ${archive.folder}`);
  await forEachPiece(pieces, reporter, (piece) => archive.check(piece));
}

export async function forEachPiece(pieces: Piece[], reporter: Reporter, work: (piece: Piece) => Promise<void>) {
  const total = sum(pieces.map(({ size }) => size));
  let done = 0;
  await forEachConcurrently(pieces, PIECES_AT_ONCE, async (piece) => {
    await work(piece);
    done += piece.size;
    reporter.advance(done, total);
  });
}

export function summarize({ folder }: Archive, { manifest, blobs, files, pieces }: Contents): Summary {
  const { createdAt, version, hasCluster } = manifest;
  const counts = { blobs: blobs.length, files: files.filter(({ content }) => content).length };
  return { folder, createdAt, version, hasCluster, ...counts, bytes: sum(pieces.map(({ size }) => size)) };
}
