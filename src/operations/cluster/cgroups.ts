import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rmdir, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { Failure, hasCode } from "#core/support/errors";
import { waitForSuccess } from "#core/support/wait";

/** A cgroup in every hierarchy that the machine uses: several with version 1, one with version 2. */
export interface Cgroups {
  readonly version: 1 | 2;
  readonly hierarchies: readonly CgroupHierarchy[];
}

/** A cgroup's folder in one mounted hierarchy. */
export interface CgroupHierarchy {
  /** As /proc/PID/cgroup has it: `cpu,cpuacct`, `name=systemd`, or nothing for version 2. */
  readonly controllers: string;
  readonly folder: string;
}

/** With version 2, a cgroup that has children may have no process, so processes wait in a leaf of this name. */
export const LEAF = "berth-processes";

export async function cgroupsOf(pid: number | "self"): Promise<Cgroups> {
  return parseCgroups(await readFile(`/proc/${pid}/cgroup`, "utf8"), await readFile("/proc/self/mountinfo", "utf8"));
}

/** Where a process's cgroups are mounted. A hybrid machine counts as version 1, as it does for the kubelet. */
export function parseCgroups(membership: string, mountinfo: string): Cgroups {
  const mounts = mountinfo.split("\n").map((line) => {
    const [before = "", after = ""] = line.split(" - ");
    const [, , , root = "", point = ""] = before.split(" ");
    const [type, , options = ""] = after.split(" ");
    return { root, point, type, options: options.split(",") };
  });
  const all = [...membership.matchAll(/^\d+:([^:]*):(.*)$/gm)].flatMap(([, controllers = "", path = ""]) => {
    const mount = mounts.findLast(({ type, options }) =>
      controllers
        ? type === "cgroup" && controllers.split(",").every((name) => options.includes(name))
        : type === "cgroup2",
    );
    return mount ? [{ controllers, folder: join(mount.point, relative(mount.root, path)) }] : [];
  });
  if (all.some(({ controllers }) => controllers.split(",").includes("memory"))) {
    return { version: 1, hierarchies: all.filter(({ controllers }) => controllers) };
  }
  const unified = all.filter(({ controllers }) => !controllers);
  if (unified.length === 0) throw new Failure("no cgroup file system with a memory controller is mounted");
  return { version: 2, hierarchies: unified };
}

export function childCgroups({ version, hierarchies }: Cgroups, name: string): Cgroups {
  // A caller that an earlier cluster moved to the leaf still belongs to the cgroup above it.
  const home = (folder: string) => (basename(folder) === LEAF ? dirname(folder) : folder);
  return { version, hierarchies: hierarchies.map((each) => ({ ...each, folder: join(home(each.folder), name) })) };
}

/** Makes cgroups that can have children with every controller of their parents. */
export async function createCgroups({ version, hierarchies }: Cgroups): Promise<void> {
  for (const { controllers, folder } of hierarchies) {
    const parent = dirname(folder);
    if (version === 2) await delegate(parent);
    await mkdir(folder, { recursive: true });
    if (version === 2) await enableControllers(folder);
    if (controllers.split(",").includes("cpuset")) {
      // A new cpuset has no processor and no memory. The last file gives the nodes' cgroups a copy of these.
      for (const file of ["cpuset.cpus", "cpuset.mems"])
        await writeFile(join(folder, file), await readFile(join(parent, file)));
      await writeFile(join(folder, "cgroup.clone_children"), "1");
    }
  }
}

/** Removes cgroups and all below them, once the processes in them have gone. */
export async function removeCgroups({ hierarchies }: Cgroups): Promise<void> {
  for (const { folder } of hierarchies) {
    await waitForSuccess(`the cgroup ${folder} to empty`, () => removeTree(folder), { timeoutMs: 30_000 });
  }
}

async function delegate(folder: string): Promise<void> {
  // Only the machine's root cgroup has no type, and only it may have both processes and children.
  const isRoot = !existsSync(join(folder, "cgroup.type"));
  const emptyAndEnable = async () => {
    if (!isRoot) await moveProcesses(folder, join(folder, LEAF));
    await enableControllers(folder);
  };
  // A process that forks during the move leaves its child behind.
  await waitForSuccess(`the controllers of the cgroup ${folder}`, emptyAndEnable, { timeoutMs: 3000 });
}

async function moveProcesses(from: string, to: string): Promise<void> {
  await mkdir(to, { recursive: true });
  for (const pid of await wordsIn(join(from, "cgroup.procs"))) {
    await writeFile(join(to, "cgroup.procs"), `${pid}\n`, { flag: "a" }).catch((error: unknown) => {
      if (!hasCode(error, "ESRCH")) throw error;
    });
  }
}

async function enableControllers(folder: string): Promise<void> {
  const available = await wordsIn(join(folder, "cgroup.controllers"));
  await writeFile(join(folder, "cgroup.subtree_control"), available.map((name) => `+${name}`).join(" "));
}

async function wordsIn(file: string): Promise<string[]> {
  return (await readFile(file, "utf8")).split(/\s+/).filter(Boolean);
}

async function removeTree(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeTree(join(folder, entry.name));
  }
  await rmdir(folder);
}
