import { MINUTE, SECOND } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import type { Progress } from "#core/support/progress";
import { waitFor } from "#core/support/wait";
import type { DataDirectory } from "#runtime/config/data-directory";
import { nodeIdentity } from "./addresses.ts";
import { removeCgroups } from "./cgroups.ts";
import { awaitSupervisor, launchTemporarySupervisor } from "./launch.ts";
import { gatewayParts } from "./network.ts";
import { partNamesOf } from "./node/parts.ts";
import { childrenOf, isAlive, killIfPresent, type ProcessIdentity } from "./processes.ts";
import { CLUSTER_PROGRAMS } from "./programs/catalogue.ts";
import { ensurePrograms } from "./programs/ensure.ts";
import { readRunRecord, removeRunRecord, runningCluster, supervisorOf, withClusterLock } from "./run-record.ts";
import { readSettings } from "./settings.ts";

/** Stops a data directory's cluster and keeps its data. Returns whether one was running. */
export async function stopCluster(data: DataDirectory, progress: Progress): Promise<boolean> {
  if (!(await data.isClaimed())) return false;
  return withClusterLock(data, progress, async () => {
    const wasRunning = Boolean(await runningCluster(data));
    if (wasRunning) progress("Stopping the cluster");
    await endRun(data, progress);
    return wasRunning;
  });
}

/** Ends the last run if it is still going, and removes what it left on the machine. The caller holds the lock. */
export async function endRun(data: DataDirectory, progress: Progress): Promise<void> {
  const record = await readRunRecord(data);
  if (!record) return;
  const { owner, cgroups } = record;
  if (isAlive(owner)) await stopGracefully(data, owner).catch(() => kill(owner));
  if (isAlive(owner)) await letWritesFinish(data, owner, progress);
  // Devices and mounts end with their namespaces; cgroups are all that outlives them.
  if (cgroups) await removeCgroups(cgroups);
  await removeRunRecord(data);
}

async function stopGracefully(data: DataDirectory, owner: ProcessIdentity): Promise<void> {
  const supervisor = supervisorOf(data);
  const nodes = (await readSettings(data))?.nodes.map(nodeIdentity) ?? [];
  await Promise.all(nodes.map((node) => supervisor.stop(partNamesOf(node))));
  await supervisor.shutDown();
  if (!(await endsWithin(30 * SECOND, owner))) await kill(owner);
}

/** Kills the PID namespace's init and not `owner`, so that the exit of `owner` still marks the end of every process. */
async function kill(owner: ProcessIdentity): Promise<void> {
  if (isAlive(owner)) childrenOf(owner.pid).forEach(killIfPresent);
  await endsWithin(10 * SECOND, owner);
}

/**
 * A killed process that has written to an NFS volume cannot end until the server has the data. The cluster's route to
 * that server ended with the supervisor, so this opens it again under a temporary one.
 */
async function letWritesFinish(data: DataDirectory, owner: ProcessIdentity, progress: Progress): Promise<void> {
  progress("Waiting for the cluster's last processes to finish writing");
  const { catatonit, slirp4netns } = CLUSTER_PROGRAMS;
  const programs = await ensurePrograms({ catatonit, slirp4netns }, progress);
  const settings = await readSettings(data);
  let temporary: ProcessIdentity | undefined;
  try {
    temporary = await launchTemporarySupervisor(data, programs.catatonit, owner);
    await awaitSupervisor(data, temporary);
    if (settings) await supervisorOf(data).start(...gatewayParts(programs, settings));
    // An NFS client may pause for a minute between its tries.
    if (await endsWithin(3 * MINUTE, owner)) return;
    throw new Failure(
      "the cluster's processes were killed, but do not end. " +
        "If its pods use an NFS server that is out of reach, bring that back and run this again.",
    );
  } catch (error) {
    if (isAlive(owner)) throw error;
  } finally {
    if (temporary) await kill(temporary);
  }
}

function endsWithin(timeoutMs: number, owner: ProcessIdentity): Promise<boolean> {
  return waitFor("the end", () => !isAlive(owner), { timeoutMs, intervalMs: 20 }).catch(() => false);
}
