import { script, sh } from "#core/support/shell";
import { BRIDGE, GATEWAY, type NodeIdentity } from "../addresses.ts";
import { type Cgroups, LEAF } from "../cgroups.ts";
import { containerdConfigPath, NodePath } from "./configuration.ts";
import { type BindMount, enterRoot, lockReadOnlyFolders } from "./mounts.ts";
import { announceNode, guardLinks } from "./network-plugin.ts";

/** All that a node's scripts are generated from. `ip`, `init` and `busybox` are paths of programs on the host. */
export interface NodeLayout {
  readonly identity: NodeIdentity;
  /** Holds the scripts, and the node's root in `root/`. */
  readonly folder: string;
  readonly cgroups: Cgroups;
  readonly binds: readonly BindMount[];
  readonly ip: string;
  readonly init: string;
  readonly busybox: string;
}

export const POD_GRACE_SECONDS = 5;

/** The script of a node's main process, which makes the namespaces and the root, then waits. Each stage is an exec. */
export function nodeScript(layout: NodeLayout): string {
  const { identity, folder, cgroups, binds, init, busybox } = layout;
  return script(
    sh`cd ${folder}`,
    stage("start", [
      "echo $$ >pid",
      ...renewCgroups(cgroups),
      'exec unshare --cgroup --mount --propagation=slave sh "$0" isolate',
    ]),
    stage("isolate", [
      ...leaveCgroupRoot(cgroups),
      ...lockReadOnlyFolders(binds),
      "exec 9</proc/self/ns/net",
      "exec nsenter --mount=/proc/self/fd/8 \\",
      "  unshare --net --mount --propagation=slave --uts --ipc --pid --fork --kill-child --mount-proc \\",
      sh`  ${init} -- sh "$0" boot`,
    ]),
    stage("boot", [
      sh`echo ${identity.name} >/proc/sys/kernel/hostname`,
      ...connect(layout),
      ...guardLinks(),
      ...enterRoot(cgroups, binds, busybox),
      ...announceNode(identity),
      ...chooseSnapshotter(),
      ...idle(identity),
    ]),
    '"$1"',
  );
}

/** Waits until a path exists in the node, then runs a command there. Its arguments are the path and the command. */
export function enterScript({ identity, folder, cgroups }: NodeLayout): string {
  const leaf = cgroups.version === 2 ? `/${LEAF}` : "";
  return script(
    sh`cd ${folder}`,
    "awaited=$1",
    "shift",
    `until [ -s pid ] && read -r node <pid && [ -e "/proc/$node/root${readyMark(identity)}" ] &&`,
    '  [ -e "/proc/$node/root$awaited" ]; do sleep 0.05; done',
    cgroups.hierarchies.map(({ folder }) => sh`echo 0 >${`${folder}${leaf}/cgroup.procs`}`),
    'exec nsenter --target "$node" --net --mount --uts --ipc --cgroup --pid="/proc/$node/ns/pid_for_children" -- "$@"',
  );
}

/** Joins new cgroups in place of those of the node's last run, which are full of pods that no longer exist. */
export function renewCgroups({ hierarchies }: Cgroups): string[] {
  const folders = hierarchies.map(({ folder }) => folder);
  const hasProcesses = sh`find ${folders} -name cgroup.procs -exec cat {} + 2>/dev/null | grep -q .`;
  return [
    // A process that is still writing to an NFS server needs the old node's link, which the new node deletes.
    `! ${hasProcesses} || echo 'waiting for the processes of the last run to end'`,
    `while ${hasProcesses}; do sleep 0.1; done`,
    sh`find ${folders} -depth -type d -delete 2>/dev/null || true`,
    sh`mkdir -p ${folders}`,
    ...folders.map((folder) => sh`echo 0 >${`${folder}/cgroup.procs`}`),
  ];
}

/** With version 2, the root of the node's cgroup namespace must be empty before pods can have controllers. */
export function leaveCgroupRoot({ version, hierarchies }: Cgroups): string[] {
  if (version === 1) return [];
  return hierarchies.flatMap(({ folder }) => [
    sh`mkdir -p ${folder}/${LEAF}`,
    sh`echo 0 >${folder}/${LEAF}/cgroup.procs`,
    sh`sed 's/[^ ][^ ]*/+&/g' ${folder}/cgroup.controllers >${folder}/cgroup.subtree_control`,
  ]);
}

function stage(name: string, lines: string[]): string[] {
  return ["", `${name}() {`, ...lines.map((line) => `  ${line}`), "}"];
}

/** Connects the node to the bridge. Descriptor 9 is the control plane's network namespace. */
function connect({ identity: { name, address, mac, podRange }, ip }: NodeLayout): string[] {
  const controlPlane = "/proc/self/fd/9";
  const batch = (...commands: string[]) => sh`printf '%s\\n' ${commands} |`;
  return [
    // The kernel takes a moment to remove the last run's device.
    sh`nsenter --net=${controlPlane} ${ip} link delete ${name} 2>/dev/null || true`,
    batch(
      "link set lo up",
      `link add eth0 address ${mac} type veth peer name ${name} netns ${controlPlane}`,
      `address add ${address}/24 dev eth0`,
      "link set eth0 up",
      `route add default via ${GATEWAY}`,
    ),
    sh`  ${ip} -batch -`,
    batch(`link set ${name} master ${BRIDGE} up`, `route replace ${podRange} via ${address}`),
    sh`  nsenter --net=${controlPlane} ${ip} -batch -`,
    "exec 8<&- 9<&-",
    "echo 1 >/proc/sys/net/ipv4/ip_forward",
  ];
}

/** Chooses overlayfs if it can be mounted on the node's disk, which fails on another overlay, for one. */
function chooseSnapshotter(): string[] {
  return [
    "trial=/var/lib/overlay-trial",
    "mkdir -p $trial/lower $trial/upper $trial/work $trial/merged",
    "if mount -t overlay -o lowerdir=$trial/lower,upperdir=$trial/upper,workdir=$trial/work overlay $trial/merged; then",
    "  umount $trial/merged",
    sh`  ln -s ${containerdConfigPath("overlayfs")} ${NodePath.containerd}`,
    "else",
    "  echo 'this disk cannot carry overlayfs, so containers get copies of their images'",
    sh`  ln -s ${containerdConfigPath("native")} ${NodePath.containerd}`,
    "fi",
  ];
}

/** Waits for SIGTERM and passes it to the containers. containerd has stopped by then, so none counts as complete. */
function idle(identity: NodeIdentity): string[] {
  return [
    "sleep 2147483647 &",
    "trap : TERM",
    sh`: >${readyMark(identity)}`,
    "wait || true",
    "pids=",
    "for task in /run/containerd/io.containerd.runtime.v2.task/k8s.io/*; do",
    `  ! grep -qs 'container-type":"container"' "$task/config.json" || pids="$pids $(cat "$task/init.pid" || true)"`,
    "done",
    "for pid in $pids; do kill -TERM $pid || true; done",
    `ticks=${POD_GRACE_SECONDS * 20}`,
    "for pid in $pids; do",
    "  while [ -e /proc/$pid ] && [ $((ticks -= 1)) -gt 0 ]; do sleep 0.05; done",
    "done",
  ];
}

/** The file that marks a node as ready. It has the node's name, in case the pid has passed to another node. */
function readyMark({ name }: NodeIdentity): string {
  return `/run/${name}.ready`;
}
