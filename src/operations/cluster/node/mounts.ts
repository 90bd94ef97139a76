// The lines of a node's script that arrange its files. They run in the node's folder.
import { sh } from "#core/support/shell";
import type { Cgroups } from "../cgroups.ts";

/** A folder of the host's that a node sees. */
export interface BindMount {
  readonly host: string;
  readonly node: string;
  readonly readOnly: boolean;
}

/** The machine-wide settings that the kubelet writes as it starts. */
const KUBELET_SYSCTLS = [
  "vm/overcommit_memory",
  "vm/panic_on_oom",
  "kernel/panic",
  "kernel/panic_on_oops",
  "kernel/keys/root_maxkeys",
  "kernel/keys/root_maxbytes",
];

/**
 * runc clears the read-only flag of a volume that a pod wants to write to, which would open the host's /usr to it.
 * The kernel locks the flag in any mount namespace that descends from a user namespace's, so this mounts the
 * read-only folders, and leaves such a mount namespace on descriptor 8. The node's user namespace stays the host's.
 */
export function lockReadOnlyFolders(binds: readonly BindMount[]): string[] {
  const stage = ({ host, readOnly }: BindMount, position: number) =>
    readOnly ? [sh`mkdir -p ${stagingOf(position)}`, sh`mount --bind -o ro ${host} ${stagingOf(position)}`] : [];
  return [
    ...binds.flatMap(stage),
    "if holder=$(unshare --user --mount --propagation=unchanged sh -c 'sleep 60 >/dev/null & echo $!'); then",
    '  exec 8<"/proc/$holder/ns/mnt"',
    '  kill "$holder"',
    "else",
    "  echo 'warning: without user namespaces, a hostPath volume can write to the read-only folders'",
    "  exec 8</proc/self/ns/mnt",
    "fi",
  ];
}

/** Mounts all that a node sees on its `root/`, and leaves the host's files behind. */
export function enterRoot(cgroups: Cgroups, binds: readonly BindMount[], busybox: string): string[] {
  return [
    "mount --bind root root",
    "cd root",
    "mount -t proc proc proc",
    "mount -t sysfs -o ro sysfs sys",
    "mount -t tmpfs -o mode=755 tmpfs run",
    ...mountCgroups(cgroups),
    "mount -t tmpfs -o mode=755 tmpfs dev",
    "for device in null zero full random urandom tty kmsg fuse; do",
    "  [ ! -e /dev/$device ] || cp -a /dev/$device dev/",
    "done",
    "mkdir dev/pts dev/shm",
    "mount -t devpts -o newinstance,ptmxmode=0666 devpts dev/pts",
    "ln -s pts/ptmx /proc/self/fd dev/",
    sh`for setting in ${KUBELET_SYSCTLS}; do`,
    "  copy=$(mktemp -p run)",
    '  cat /proc/sys/$setting >"$copy"',
    '  mount --bind "$copy" proc/sys/$setting',
    "done",
    ...binds.flatMap(mountBind),
    // Newer releases of Debian keep util-linux's in a package that need not be installed.
    sh`${busybox} pivot_root . .`,
    "umount --lazy .",
    "cd /",
    "mount --make-rshared /",
  ];
}

function mountCgroups({ version, hierarchies }: Cgroups): string[] {
  const top = "sys/fs/cgroup";
  if (version === 2) return [`mount -t cgroup2 cgroup2 ${top}`];
  const mountOne = (controllers: string) => {
    const name = controllers.replace("name=", "");
    const options = name === controllers ? controllers : `none,${controllers}`;
    const aliases = name.includes(",") ? name.split(",") : [];
    return [
      sh`mkdir ${top}/${name}`,
      sh`mount -t cgroup -o ${options} cgroup ${top}/${name}`,
      ...aliases.map((alias) => sh`ln -s ${name} ${top}/${alias}`),
    ];
  };
  return [
    `mount -t tmpfs -o mode=755 tmpfs ${top}`,
    ...hierarchies.flatMap(({ controllers }) => mountOne(controllers)),
  ];
}

function mountBind({ host, node, readOnly }: BindMount, position: number): string[] {
  const source = readOnly ? `../${stagingOf(position)}` : host;
  return [sh`mkdir -p ${`.${node}`}`, sh`mount --rbind ${source} ${`.${node}`}`];
}

function stagingOf(position: number): string {
  return `read-only/${position}`;
}
