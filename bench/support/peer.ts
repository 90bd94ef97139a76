import { mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { script, sh } from "#core/support/shell";
import { outputOf } from "#core/support/subprocess";
import { SYSTEM_PATH } from "#operations/cluster/machine";
import { CLUSTER_PROGRAMS, NODE_PROGRAMS } from "#operations/cluster/programs/catalogue";
import { ensurePrograms } from "#operations/cluster/programs/ensure";
import type { ProgramSpec } from "#operations/cluster/programs/spec";

const PEER_PROGRAMS: Record<string, ProgramSpec> = {
  ...CLUSTER_PROGRAMS,
  bridge: { ...NODE_PROGRAMS.ptp, name: "bridge" },
  crane: { name: "crane", channel: "conda", package: "crane" },
  registry: { name: "docker-registry", channel: "debian", package: "docker-registry" },
};

/**
 * Runs a script that expects Kubernetes to be installed: it gets the programs that Berth uses on its PATH, and
 * the network plugins in /usr/lib/cni, in a mount namespace of its own.
 */
export async function peerRunner(peer: string, scratch: string): Promise<(...args: string[]) => Promise<string>> {
  const programs = await ensurePrograms(PEER_PROGRAMS, console.error);
  const [bin, lib] = [join(scratch, "bin"), join(scratch, "lib")];
  for (const folder of [bin, join(lib, "cni")]) await mkdir(folder, { recursive: true });
  for (const [key, { path }] of Object.entries(programs)) {
    const { name = key, folders } = PEER_PROGRAMS[key] ?? {};
    await symlink(path, join(folders ? join(lib, "cni") : bin, name));
  }
  for (const name of ["iptables", "iptables-save", "iptables-restore"]) {
    await writeFile(join(bin, name), script(sh`exec xtables-nft-multi ${name} "$@"`), { mode: 0o755 });
  }
  const withPlugins = sh`mount -t overlay -o lowerdir=${lib}:/usr/lib overlay /usr/lib && exec "$@"`;
  const env = { PATH: `${bin}:${SYSTEM_PATH}` };
  return (...args) => outputOf("unshare", ["--mount", "sh", "-c", withPlugins, "sh", peer, ...args], { env });
}
