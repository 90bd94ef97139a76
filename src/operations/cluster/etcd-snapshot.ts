import { dirname } from "node:path";
import { MINUTE } from "#core/support/duration";
import type { Progress } from "#core/support/progress";
import { outputOf } from "#core/support/subprocess";
import type { DataDirectory } from "#runtime/config/data-directory";
import { flags } from "./commands.ts";
import { ETCD_PEER_URL, ETCD_URL } from "./control-plane.ts";
import type { ProcessIdentity } from "./processes.ts";
import { CLUSTER_PROGRAMS, ETCDCTL } from "./programs/catalogue.ts";
import { ensurePrograms } from "./programs/ensure.ts";
import { executablesNamed } from "./programs/installed.ts";

const env = { ETCDCTL_API: "3" };

/** Saves a snapshot of the running etcd, from the network namespace of the process `owner`. */
export async function saveEtcd(
  data: DataDirectory,
  owner: ProcessIdentity,
  file: string,
  progress: Progress,
): Promise<void> {
  const { etcdctl } = await ensurePrograms({ etcdctl: ETCDCTL }, progress);
  const access = flags({
    endpoints: ETCD_URL,
    cacert: "pki/etcd-ca.crt",
    cert: "pki/etcd-client.crt",
    key: "pki/etcd-client.key",
  });
  const command = [`--target=${owner.pid}`, "--net", etcdctl.path, ...access, "snapshot", "save", file];
  await outputOf("nsenter", command, { cwd: data.path("cluster"), env, timeoutMs: 10 * MINUTE });
}

/** Makes etcd's folder, which must not exist, from a snapshot. */
export async function restoreEtcd(data: DataDirectory, file: string, progress: Progress): Promise<void> {
  const { etcd, etcdctl } = await ensurePrograms({ etcd: CLUSTER_PROGRAMS.etcd, etcdctl: ETCDCTL }, progress);
  // Since etcd 3.6, only etcdutl restores a snapshot.
  const [tool = etcdctl.path] = await executablesNamed("etcdutl", [dirname(etcd.path)]);
  const member = flags({
    "data-dir": data.path("cluster", "etcd"),
    "initial-cluster": `default=${ETCD_PEER_URL}`,
    "initial-advertise-peer-urls": ETCD_PEER_URL,
  });
  await outputOf(tool, ["snapshot", "restore", file, ...member], { env });
}
