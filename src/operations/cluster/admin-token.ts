import { hasReason } from "#core/kinds/status";
import { KubeClient } from "#core/kube/client";
import { Store, type Tx } from "#core/store/store";
import { Failure } from "#core/support/errors";
import { readIfPresent } from "#core/support/files";
import type { Progress } from "#core/support/progress";
import { waitFor } from "#core/support/wait";
import { type Access, caFile, newAdminToken, readAccess, writeAccess } from "#runtime/config/access";
import type { DataDirectory } from "#runtime/config/data-directory";
import { runningServer } from "#runtime/config/process";
import { recallStorage } from "#runtime/config/storage";
import { sharedAdminToken } from "#server/admin-token";
import { ensureCredentials } from "./credentials.ts";
import { runningCluster, withClusterLock } from "./run-record.ts";
import { startedParts } from "./status.ts";
import { seenFromHost } from "./storage.ts";

/** Gives a data directory a new administrator's token, and returns once whatever runs from it refuses the old one. */
export async function replaceAdminToken(data: DataDirectory, progress: Progress): Promise<void> {
  const none = new Failure(`${data.root} has no administrator's token: only berth up and a server alone make one`);
  if (!(await data.isClaimed())) throw none;
  await withClusterLock(data, progress, async () => {
    const old = await readAccess(data);
    if (!old) throw none;
    const access = { ...old, token: newAdminToken() };
    await tellReplicas(data, access.token);
    await writeAccess(data, access);
    const cluster = await runningCluster(data);
    if (cluster) await restartApiServer(data, cluster.owner.pid, progress);
    if (!cluster && !(await runningServer(data))) return;
    const hasChanged = async () => (await accepts(data, access)) && !(await accepts(data, old));
    await waitFor("the server to take the new token", hasChanged, { timeoutMs: 120_000, intervalMs: 250 });
  });
}

async function tellReplicas(data: DataDirectory, token: string): Promise<void> {
  const { url } = seenFromHost(await recallStorage(data)).store;
  if (!url) return;
  const store = await Store.open(url);
  // A store that has only ever served a cluster does not have the token, and need not.
  const replace = async (tx: Tx) => (await sharedAdminToken.read(tx.db)) && sharedAdminToken.write(tx, token);
  await store.write(replace).finally(() => store.close());
}

/** It reads its file of tokens only when it starts, and the supervisor starts it again. */
async function restartApiServer(data: DataDirectory, ownerPid: number, progress: Progress): Promise<void> {
  progress("Restarting the Kubernetes API server; pods keep running");
  await ensureCredentials(data);
  const { pid } = (await startedParts(data, ownerPid)).find(({ name }) => name === "kube-apiserver") ?? {};
  if (pid) process.kill(pid, "SIGKILL");
}

/** Asks at Berth's address, which in a cluster asks the API server. It throws while either is down. */
async function accepts(data: DataDirectory, { url: server, serverName, token }: Access): Promise<boolean> {
  const client = new KubeClient({ server, serverName, token, ca: await readIfPresent(caFile(data)) });
  try {
    await client.request("GET", "/apis");
    return true;
  } catch (error) {
    if (hasReason(error, "Unauthorized")) return false;
    throw error;
  } finally {
    await client.close();
  }
}
