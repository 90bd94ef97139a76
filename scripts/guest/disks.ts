// The guest's system disk: Debian with systemd, an NFS server, and every program that a cluster needs.

import { existsSync } from "node:fs";
import { copyFile, mkdir, readdir, realpath, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cachePath, fingerprint } from "#core/support/cache";
import { writeAtomically } from "#core/support/files";
import { outputOf } from "#core/support/subprocess";
import { fetchIntoCache } from "#operations/cluster/programs/cache";
import { BUILD_PROGRAMS, CLUSTER_PROGRAMS } from "#operations/cluster/programs/catalogue";
import { conda } from "#operations/cluster/programs/conda";
import { type ProgramSpec, packagesOf } from "#operations/cluster/programs/spec";

export const CHECKOUT = "/opt/berth-checkout";
/** The name under which QEMU hands the guest the script to run. */
export const SCRIPT_NAME = "opt/berth/script";

const PROGRAMS: ProgramSpec[] = Object.values({ ...CLUSTER_PROGRAMS, ...BUILD_PROGRAMS });
const CONDA_CACHE = cachePath("programs", "conda");

const PACKAGES = [
  ...["linux-image-amd64", "systemd-sysv", "udev", "dbus", "libpam-systemd", "sudo", "procps", "ca-certificates"],
  // The tests' peers, and Node.js's libraries.
  ...["nfs-kernel-server", "curl", "skopeo", "libstdc++6", "libatomic1"],
  ...packagesOf(PROGRAMS.filter(({ channel }) => channel === "debian")),
];

const FILES: Record<string, string> = {
  "etc/hostname": "guest\n",
  "etc/hosts": "127.0.0.1 localhost guest\n",
  "etc/resolv.conf": "",
  "etc/fstab": `/dev/vdb ${CHECKOUT} ext4 defaults\n`,
  "etc/modules-load.d/script.conf": "qemu_fw_cfg\n",
  "etc/systemd/system/script.service": `[Unit]
Requires=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
User=root
WorkingDirectory=${CHECKOUT}
ExecStart=/bin/sh /sys/firmware/qemu_fw_cfg/by_name/${SCRIPT_NAME}/raw
TTYPath=/dev/ttyS1
StandardInput=tty
`,
};

export interface System {
  readonly disk: string;
  readonly kernel: string;
  readonly initrd: string;
}

/** It is made once, into the cache, and again when the programs change. */
export async function ensureSystem(suite: string): Promise<System> {
  // The guest has no conda. Those that this machine has on PATH are fetched too.
  const fromConda = PROGRAMS.filter(({ channel }) => channel === "conda");
  await fetchIntoCache(conda, fromConda);
  const suiteFolder = cachePath("guests", suite);
  const folder = join(suiteFolder, fingerprint([PACKAGES, FILES, process.version, await readdir(CONDA_CACHE)]));
  if (!existsSync(folder)) {
    console.error(`Making a system disk of Debian ${suite}, once`);
    await rm(suiteFolder, { recursive: true, force: true });
    await makeSystem(suite, join(suiteFolder, "unfinished"));
    await rename(join(suiteFolder, "unfinished"), folder);
  }
  return systemIn(folder);
}

/** A sparse disk that holds a folder's files. */
export async function makeDisk(folder: string, disk: string): Promise<void> {
  await outputOf("mke2fs", ["-q", "-t", "ext4", "-d", folder, disk, "16G"]);
}

function systemIn(folder: string): System {
  return { disk: join(folder, "disk"), kernel: join(folder, "kernel"), initrd: join(folder, "initrd") };
}

async function makeSystem(suite: string, folder: string): Promise<void> {
  const root = join(folder, "root");
  // By itself, mmdebstrap would ignore how this machine downloads packages: through a proxy, for one.
  const aptSettings = join(folder, "apt.conf");
  await writeAtomically(aptSettings, await outputOf("apt-config", ["dump", "Acquire"]));
  await outputOf("mmdebstrap", ["--variant=minbase", `--aptopt=${aptSettings}`, `--include=${PACKAGES}`, suite, root]);
  for (const [path, text] of Object.entries(FILES)) await writeAtomically(join(root, path), text, 0o644);
  // SQLite is compiled for this Node.js, and conda's programs have their path written into them.
  await copyFile(process.execPath, join(root, "usr/local/bin/node"));
  await mkdir(join(root, dirname(CONDA_CACHE)), { recursive: true });
  await outputOf("cp", ["--archive", CONDA_CACHE, join(root, CONDA_CACHE)]);

  const { disk, kernel, initrd } = systemIn(folder);
  await copyFile(await realpath(join(root, "vmlinuz")), kernel);
  await copyFile(await realpath(join(root, "initrd.img")), initrd);
  await makeDisk(root, disk);
  await rm(root, { recursive: true });
}
