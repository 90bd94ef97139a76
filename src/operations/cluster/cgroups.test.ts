import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { script } from "#core/support/shell";
import { scratchFolder } from "#core/support/testing/scratch";
import { type Cgroups, childCgroups, createCgroups, LEAF, parseCgroups, removeCgroups } from "./cgroups.ts";
import { leaveCgroupRoot, renewCgroups } from "./node/scripts.ts";

const mount = (root: string, point: string, type: string, options: string) =>
  `30 25 0:26 ${root} ${point} rw,nosuid shared:9 - ${type} ${type} ${options}`;
const unified = (folder: string): Cgroups => ({ version: 2, hierarchies: [{ controllers: "", folder }] });
const read = (...path: string[]) => readFileSync(join(...path), "utf8").trim();

describe("parseCgroups", () => {
  test("a hybrid machine is version 1, without its unified hierarchy or any that is not mounted", () => {
    const membership = "4:rdma:/\n3:name=systemd:/a\n2:cpu,cpuacct:/\n1:memory:/jobs/7\n0::/a\n";
    const mountinfo = [
      mount("/", "/sys/fs/cgroup/unified", "cgroup2", "rw"),
      mount("/", "/sys/fs/cgroup/systemd", "cgroup", "rw,xattr,name=systemd"),
      mount("/", "/sys/fs/cgroup/cpu,cpuacct", "cgroup", "rw,cpu,cpuacct"),
      mount("/", "/sys/fs/cgroup/memory", "cgroup", "rw,memory"),
    ];
    expect(parseCgroups(membership, mountinfo.join("\n"))).toEqual({
      version: 1,
      hierarchies: [
        { controllers: "name=systemd", folder: "/sys/fs/cgroup/systemd/a" },
        { controllers: "cpu,cpuacct", folder: "/sys/fs/cgroup/cpu,cpuacct" },
        { controllers: "memory", folder: "/sys/fs/cgroup/memory/jobs/7" },
      ],
    });
  });

  test("in a container, the mount starts at the container's own cgroup", () => {
    const mountinfo = mount("/docker/abc", "/sys/fs/cgroup/memory", "cgroup", "rw,memory");
    expect(parseCgroups("1:memory:/docker/abc\n", mountinfo).hierarchies[0]?.folder).toBe("/sys/fs/cgroup/memory");
  });

  test("version 2 has one hierarchy", () => {
    const mountinfo = mount("/", "/sys/fs/cgroup", "cgroup2", "rw,nsdelegate");
    expect(parseCgroups("0::/system.slice/x.scope\n", mountinfo)).toEqual(
      unified("/sys/fs/cgroup/system.slice/x.scope"),
    );
  });

  test("a machine with no cgroups is refused", () => {
    expect(() => parseCgroups("0::/\n", "")).toThrow("no cgroup file system");
  });
});

describe("version 2, on a tree of plain files", () => {
  const controllers = { "cgroup.controllers": "cpu memory pids\n", "berth/cgroup.controllers": "cpu memory pids\n" };

  test("the caller's processes move to a leaf, and the controllers are passed down", async () => {
    const own = scratchFolder({ ...controllers, "cgroup.type": "domain", "cgroup.procs": "11\n12\n" });
    await createCgroups(childCgroups(unified(own), "berth"));
    expect(read(own, LEAF, "cgroup.procs")).toBe("11\n12");
    expect(read(own, "cgroup.subtree_control")).toBe("+cpu +memory +pids");
    expect(read(own, "berth", "cgroup.subtree_control")).toBe("+cpu +memory +pids");
  });

  test("processes in the machine's root cgroup stay there", async () => {
    const own = scratchFolder({ ...controllers, "cgroup.procs": "1\n2\n" });
    await createCgroups(childCgroups(unified(own), "berth"));
    expect(existsSync(join(own, LEAF))).toBe(false);
  });

  test("a second cluster goes beside the first, not into the leaf", () => {
    expect(childCgroups(unified(`/c/${LEAF}`), "second")).toEqual(unified("/c/second"));
  });

  test("a node drops its old pods' cgroups, waits in a leaf, and offers every controller to new pods", () => {
    const node = scratchFolder({ "cgroup.controllers": "cpu memory\n" });
    mkdirSync(join(node, "kubepods", "pod1"), { recursive: true });
    execFileSync("sh", { input: script(renewCgroups(unified(node)), leaveCgroupRoot(unified(node))) });
    expect(existsSync(join(node, "kubepods"))).toBe(false);
    expect(read(node, LEAF, "cgroup.procs")).toBe("0");
    expect(read(node, "cgroup.subtree_control")).toBe("+cpu +memory");
  });

  test("a node waits until the processes of its last run have ended", async () => {
    const node = scratchFolder({ "kubepods/cgroup.procs": "7\n" });
    const shell = spawn("sh", ["-c", script(renewCgroups(unified(node)))]);
    const exited = once(shell, "exit");
    expect(String(await once(shell.stdout, "data"))).toContain("waiting");
    expect(existsSync(join(node, "cgroup.procs"))).toBe(false);
    rmSync(join(node, "kubepods", "cgroup.procs"));
    expect(await exited).toEqual([0, null]);
    expect(read(node, "cgroup.procs")).toBe("0");
  });
});

test("removal takes a whole tree, and can be repeated", async () => {
  const folder = join(scratchFolder(), "berth");
  mkdirSync(join(folder, "node1", "kubepods"), { recursive: true });
  await removeCgroups(unified(folder));
  await removeCgroups(unified(folder));
  expect(existsSync(folder)).toBe(false);
});
