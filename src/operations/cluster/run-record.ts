import { rm } from "node:fs/promises";
import type { Digest } from "#core/images/digest";
import { MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { readJsonIfPresent, writeJson } from "#core/support/files";
import { tryLock } from "#core/support/lock";
import type { Progress } from "#core/support/progress";
import { waitFor } from "#core/support/wait";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { Cgroups } from "./cgroups.ts";
import { isAlive, type ProcessIdentity } from "./processes.ts";
import { SupervisorClient } from "./supervisor/client.ts";

/** What one run of a cluster has on the machine. It outlives a kill, so that the next command can clean up. */
export interface RunRecord {
  /** The process that made the namespaces, which is the last to end. */
  readonly owner: ProcessIdentity;
  readonly cgroups?: Cgroups;
  /** The platform images; present once the cluster has passed its verification. */
  readonly verified?: PlatformDigests;
}

/** The digests of the platform images in the registry, by which nodes pull them. */
export type PlatformDigests = Readonly<Record<"sandbox" | "probe" | "recycler", Digest>>;

const RECORD = "cluster.json";

export function readRunRecord(data: DataDirectory): Promise<RunRecord | undefined> {
  return readJsonIfPresent<RunRecord>(data.path("run", RECORD));
}

export function writeRunRecord(data: DataDirectory, record: RunRecord): Promise<void> {
  return writeJson(data.path("run", RECORD), record);
}

export function removeRunRecord(data: DataDirectory): Promise<void> {
  return rm(data.path("run", RECORD), { force: true });
}

/** The record of the cluster that runs from this directory now, if one does. */
export async function runningCluster(data: DataDirectory): Promise<RunRecord | undefined> {
  const record = await readRunRecord(data);
  return record && isAlive(record.owner) ? record : undefined;
}

export function supervisorOf(data: DataDirectory): SupervisorClient {
  return new SupervisorClient(data.path("run", "supervisor.sock"));
}

/** Lets one command at a time change a cluster. */
export async function withClusterLock<T>(
  data: DataDirectory,
  progress: Progress,
  change: () => Promise<T>,
): Promise<T> {
  if (data.wasStartedByRoot()) throw new Failure(`${data.root} was last used with sudo: run this again with sudo`);
  const take = () => tryLock(data.path("run", "cluster.lock"));
  let lock = take();
  if (!lock) {
    progress("Waiting for another berth command that is changing this cluster");
    lock = await waitFor("the other command to end", take, { timeoutMs: 10 * MINUTE });
  }
  return change().finally(() => lock.release());
}
