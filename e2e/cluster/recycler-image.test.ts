import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Pods } from "#core/kinds/kubernetes";
import { outputOf } from "#core/support/subprocess";
import { HOST_NAME } from "#operations/cluster/addresses";
import { pushImage } from "#operations/platform/image";
import { RegistryClient } from "#runtime/registry-client/client";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf } from "#server/testing/test-server";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { Site, uniqueName } from "../support/site.ts";
import { VolumeProject } from "../support/volume-project.ts";

const onNode = (node, path) => site.data.path("cluster", "nodes", node, "root", path);

// On OpenShift 3, the recycler's image tag was computed from the wrong version number and did not exist, so volumes
// stayed Released for ever.
describe.skipIf(NO_CLUSTER).concurrent("recycler-image", () => {
  let project: VolumeProject;
  let second = "";
  beforeAll(async () => {
    [project, second] = await Promise.all([VolumeProject.create(site), site.berth("node", "add")]);
  });
  afterAll(() => site.berth("node", "remove", second));

  test("a released volume comes back empty on every node, and a link's target is untouched", async () => {
    const folder = `/srv/${uniqueName("volume")}`;
    const name = await project.recyclable({ hostPath: { path: `${folder}/inside` } });
    const fill = `cd /data; mkdir -p .hidden/deep many; touch file ..odd ./-rf .hidden/deep/file; chmod 0 .hidden/deep
      ln -s ../outside link; ln -s ${folder}/outside absolute; seq 5000 | (cd many; xargs touch); echo filled`;
    for (const node of ["node1", second]) {
      await mkdir(onNode(node, `${folder}/outside`), { recursive: true });
      await writeFile(onNode(node, `${folder}/outside/precious`), "kept");
    }
    const outputs = await Promise.all(
      ["node1", second].map((node) => project.runWith(name, node, fill, { runAsUser: 0 })),
    );
    expect(outputs).toEqual(["filled", "filled"]);

    await project.release(name);
    await eventually(async () => (await project.volumeStatus(name)).phase).toBe("Available");
    for (const node of ["node1", second]) {
      expect(await readdir(onNode(node, `${folder}/inside`))).toEqual([]);
      expect(await readFile(onNode(node, `${folder}/outside/precious`), "utf8")).toBe("kept");
    }
  });

  test("volumes that are released at the same moment all come back empty", async () => {
    const folders = Array.from({ length: 4 }, () => `/srv/${uniqueName("crowd")}`);
    for (const folder of folders) await mkdir(onNode("node1", `${folder}/content`), { recursive: true });
    const names = await Promise.all(folders.map((path) => project.recyclable({ hostPath: { path } })));
    await project.release(...names);
    for (const name of names) await eventually(async () => (await project.volumeStatus(name)).phase).toBe("Available");
    for (const folder of folders) expect(await readdir(onNode("node1", folder))).toEqual([]);
  });

  test("a volume that cannot be emptied is Failed with the reason, and another node's folder is left alone", async () => {
    const path = `/srv/${uniqueName("stuck")}`;
    for (const node of ["node1", second]) await mkdir(onNode(node, `${path}/busy`), { recursive: true });
    const inNode = async (...command) =>
      outputOf("nsenter", ["--target", String(await site.pidOf(second)), "--mount", ...command]);
    await inNode("mount", "--no-mtab", "-t", "tmpfs", "tmpfs", `${path}/busy`);
    const matchExpressions = [{ key: "kubernetes.io/hostname", operator: "In", values: [second] }];
    const name = await project.recyclable({
      hostPath: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    });

    await project.release(name);
    await eventually(() => project.volumeStatus(name)).toMatchObject({
      phase: "Failed",
      message: expect.stringMatching(`on ${second}, the volume could not be emptied: .*busy`),
    });
    expect(await readdir(onNode("node1", path))).toEqual(["busy"]);
    await site.oc("delete", "pv", name);
  });

  test("the recycler pod of an NFS volume has its mount, a node, and the image that up has tried", async () => {
    const nfs = { server: "127.0.0.1", path: "/exports/one" };
    const name = await project.recyclable({ nfs });
    await project.release(name);
    const kube = await site.kube();
    const scrub = async () => {
      const { items } = await kube.list(Pods, { namespace: "openshift-infra" });
      return items.find(({ metadata }) => metadata.ownerReferences?.[0].name === name)?.spec;
    };
    await eventually(async () => (await scrub())?.nodeName).toMatch(/^node/);
    const { volumes, containers } = await scrub();
    expect(volumes).toMatchObject([{ name: containers[0].volumeMounts[0].name, nfs }]);
    await site.skopeo("inspect", `docker://${containers[0].image.replace(INTERNAL_REGISTRY, await site.registry())}`);
    await site.oc("delete", "pv", name);
    await eventually(scrub).toBeUndefined();
  });

  test("a plain claim binds, is writable by any user, follows its pod to another node, and takes its data when it goes", async () => {
    const volume = await project.claim("plain");
    const someone = { runAsUser: 1_000_990_000, capabilities: { drop: ["ALL"] } };
    await project.runWith("plain", "node1", "echo written >/data/file", someone);
    expect(await project.runWith("plain", second, "cat /data/file", someone)).toBe("written");

    await project.release("plain");
    await eventually(() => project.volumeStatus(volume)).toBeUndefined();
    expect(existsSync(join(site.data.path("cluster", "volumes"), volume))).toBe(false);
  });

  test("an images.recycler that does not exist stops up, with the nearest tags", async ({ onTestFinished }) => {
    const [other, upstream] = await Promise.all([Site.create(), MockRegistry.start()]);
    onTestFinished(async () => void (await Promise.all([other.destroy(), upstream.close()])));
    const client = new RegistryClient(upstream.host, { insecure: true });
    for (const tag of ["v1.2.0", "latest"]) await pushImage(client, "origin/recycler", tag, await imageOf("recycler"));
    await client.close();

    const registry = `${HOST_NAME}:${upstream.port}`;
    const config = {
      images: { recycler: `${registry}/origin/recycler:v1.2.0-1-gabc123` },
      registries: { [registry]: { insecure: true } },
    };
    const flags = [
      "--isolated",
      "--host-port",
      String(upstream.port),
      "--config",
      await other.file("berth.yaml", JSON.stringify(config)),
    ];
    expect(await other.run("berth", ["up", ...flags])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/images\.recycler: .* does not exist\. The nearest tags are: v1\.2\.0,/),
    });
  });
});
