import type { BackupObject } from "./manifest.ts";

/** A file if it has `content`, a link if it has `linkTo`, and otherwise a folder. */
export interface FileEntry {
  /** Relative to the data directory, as a raw name. */
  path: string;
  mode: number;
  uid?: number;
  gid?: number;
  mtimeMs: number;
  content?: BackupObject;
  /** The file's inode, size and times. While they are unchanged, the next backup does not read it again. */
  stamp?: string | undefined;
  linkTo?: string;
}

// A file's name need not be UTF-8. In a raw name, each character stands for one byte.

export function rawName(name: string): string {
  return Buffer.from(name).toString("latin1");
}

export function bytesOf(raw: string): Buffer {
  return Buffer.from(raw, "latin1");
}
