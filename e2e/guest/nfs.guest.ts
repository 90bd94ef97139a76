import { chmod, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { outputOf } from "#core/support/subprocess";
import { HOST_NAME } from "#operations/cluster/addresses";
import { eventually } from "../support/eventually.ts";
import { uniqueName } from "../support/site.ts";
import { VolumeProject } from "../support/volume-project.ts";
import { site, up } from "./site.ts";

/** Exports a new folder that anyone may write to. Connections arrive from loopback, and from a high port. */
async function exported(...options: string[]) {
  const path = `/srv/${uniqueName("export")}`;
  await mkdir(path);
  await chmod(path, 0o777);
  await outputOf("exportfs", ["-o", ["rw", "insecure", ...options].join(), `127.0.0.1:${path}`]);
  return { server: HOST_NAME, path };
}

let project: VolumeProject;
beforeAll(async () => {
  await up();
  project = await VolumeProject.create(site);
});

describe.concurrent("an NFS volume with the policy Recycle", () => {
  test("comes back empty, and serves the next claim", async () => {
    const nfs = await exported("no_root_squash");
    const name = await project.recyclable({ nfs, mountOptions: ["nfsvers=4.1", "proto=tcp"] });
    const fill = "cd /data; mkdir -p .hidden/deep; echo mine >file; touch .hidden/deep/file; chmod 0 .hidden/deep";
    await project.runWith(name, "node1", fill);
    expect(await readFile(`${nfs.path}/file`, "utf8")).toBe("mine\n");

    await project.release(name);
    await eventually(async () => (await project.volumeStatus(name))?.phase).toBe("Available");
    expect(await readdir(nfs.path)).toEqual([]);

    await project.claim("next", { storageClassName: "", volumeName: name });
    expect(await project.runWith("next", "node1", "touch /data/new; ls -A /data")).toBe("new");
  });

  test("is Failed with the reason while the server squashes root", async () => {
    const nfs = await exported("root_squash");
    await mkdir(`${nfs.path}/private`, { mode: 0o700 });
    await writeFile(`${nfs.path}/private/file`, "mine");
    const name = await project.recyclable({ nfs });

    await project.release(name);
    await eventually(() => project.volumeStatus(name)).toMatchObject({
      phase: "Failed",
      message: expect.stringMatching(/could not be emptied: .*private.*Permission denied/),
    });
  });
});

test("after the supervisor is killed, down lets a pod's unsaved writes reach the server, and ends", async () => {
  const nfs = await exported();
  const name = await project.recyclable({ nfs });
  // The client keeps what is written for half a minute, unless some process closes the file.
  const write = "exec >/data/file; echo unsaved; exec sleep 600 3>/data/written";
  await project.startWith(name, "node1", write);
  await eventually(() => readdir(nfs.path)).toContain("written");
  expect(await readFile(`${nfs.path}/file`, "utf8")).toBe("");

  process.kill(await site.pidOf("supervisor"), "SIGKILL");
  expect(await site.run("berth", ["down"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("finish writing"),
  });
  expect(await readFile(`${nfs.path}/file`, "utf8")).toBe("unsaved\n");
});
