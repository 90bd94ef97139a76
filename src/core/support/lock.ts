import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { hasCode } from "./errors.ts";

/** A lock on a file, held until it is released or the process ends. */
export interface Lock {
  release(): void;
}

/**
 * Takes a lock that the kernel releases when the process dies, or gives undefined if another process has it.
 * Node.js has no file locks of its own, so this borrows SQLite's.
 */
export function tryLock(path: string): Lock | undefined {
  mkdirSync(dirname(path), { recursive: true });
  const file = new Database(path, { timeout: 0 });
  try {
    file.pragma("journal_mode = MEMORY");
    file.exec("BEGIN EXCLUSIVE");
    held.add(file);
    return { release: () => held.delete(file.close()) };
  } catch (error) {
    file.close();
    if (hasCode(error, "SQLITE_BUSY")) return undefined;
    throw error;
  }
}

// A collected connection closes, which would release its lock.
const held = new Set<Database.Database>();
