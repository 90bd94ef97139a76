import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { Failure } from "#core/support/errors";
import { readJsonIfPresent, writeJson } from "#core/support/files";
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
  if (lock) await rm(recordFile(data), { force: true });
  return lock;
}

/** Records this process as the running server, and returns the function that removes the record. */
export async function recordServer(data: DataDirectory, url: string): Promise<() => Promise<void>> {
  await writeJson(recordFile(data), { pid: process.pid, url });
  return () => rm(recordFile(data), { force: true });
}

/** The record counts only while the lock is held, so the pid is never that of some later process. */
export async function runningServer(data: DataDirectory): Promise<ServerRecord | undefined> {
  return isServed(data) ? readJsonIfPresent<ServerRecord>(recordFile(data)) : undefined;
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
