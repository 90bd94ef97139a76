import { existsSync } from "node:fs";
import { Failure } from "#core/support/errors";
import { formatJson, readJsonIfPresent, rewriteFile } from "#core/support/files";
import { type Lock, tryLock } from "#core/support/lock";
import { waitFor } from "#core/support/wait";
import type { DataDirectory } from "./data-directory.ts";

/** A server that runs outside the local cluster. */
export interface ServerRecord {
  pid: number;
  url: string;
}

const lockFile = (data: DataDirectory) => data.path("run", "serve.lock");
const recordFile = (data: DataDirectory) => data.path("run", "server.json");

/** One server at a time may use a data directory. */
export async function lockForServing(data: DataDirectory): Promise<Lock> {
  const lock = await tryLockForServing(data);
  if (!lock) throw new Failure(`a server already runs from ${data.root}; stop it with berth down`);
  return lock;
}

export async function tryLockForServing(data: DataDirectory): Promise<Lock | undefined> {
  // Whoever asks whether a server runs takes the lock for an instant.
  const lock = await waitFor("the lock", () => tryLock(lockFile(data)), { timeoutMs: 500 }).catch(() => undefined);
  if (lock) await clearServerRecord(data);
  return lock;
}

/** Records this process as the running server. */
export function recordServer(data: DataDirectory, url: string): Promise<void> {
  return rewriteFile(recordFile(data), formatJson({ pid: process.pid, url } satisfies ServerRecord));
}

/** The file stays, so that the next server can be recorded on a full disk. */
export async function clearServerRecord(data: DataDirectory): Promise<void> {
  if (existsSync(recordFile(data))) await rewriteFile(recordFile(data), formatJson(null));
}

/** The record counts only while the lock is held, so the pid is never that of some later process. */
export async function runningServer(data: DataDirectory): Promise<ServerRecord | undefined> {
  return (isServed(data) && (await readJsonIfPresent<ServerRecord | null>(recordFile(data)))) || undefined;
}

/** Stops the server that runs outside the local cluster, and says whether there was one. */
export async function stopServer(data: DataDirectory): Promise<boolean> {
  const server = await runningServer(data);
  if (!server) return false;
  process.kill(server.pid, "SIGTERM");
  await waitFor("the server to stop", () => !isServed(data), { timeoutMs: 30_000, intervalMs: 25 });
  return true;
}

/** Whether some process, which may still be starting, has the lock for serving. */
export function isServed(data: DataDirectory): boolean {
  if (!existsSync(lockFile(data))) return false;
  const lock = tryLock(lockFile(data));
  lock?.release();
  return !lock;
}
