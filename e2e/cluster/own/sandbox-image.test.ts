import { existsSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { HOST_NAME } from "#operations/cluster/addresses";
import { assembleImage } from "#operations/platform/assemble";
import { type OciImage, pushImage } from "#operations/platform/image";
import { RegistryClient } from "#runtime/registry-client/client";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { eventually } from "../../support/eventually.ts";
import { NO_CLUSTER } from "../../support/machine.ts";
import { programPath } from "../../support/programs.ts";
import { Site } from "../../support/site.ts";
import { webImage } from "../../support/web-app.ts";

// On OpenShift 3.7, nodes asked for the sandbox tag v3.7.0-0.104.0 where the registry had v3.7.0-0.104.0.0.
// The install reported success, and every pod stayed in ContainerCreating.
describe.skipIf(NO_CLUSTER)("sandbox-image", () => {
  let site: Site;
  let upstream: MockRegistry;
  let sandbox: OciImage;
  let registry: string;

  async function upWith(image: string, hostPort = upstream.port) {
    const config = { images: { sandbox: image, builder: image }, registries: { [registry]: { insecure: true } } };
    const file = await site.file("berth.yaml", JSON.stringify(config));
    return site.run("berth", ["up", "--isolated", "--host-port", String(hostPort), "--config", file]);
  }

  beforeAll(async () => {
    [site, upstream] = await Promise.all([Site.create(), MockRegistry.start()]);
    registry = `${HOST_NAME}:${upstream.port}`;
    sandbox = await assembleImage({
      layers: [{ "/pod": { content: readFileSync(await programPath("catatonit")), executable: true } }],
      config: { Entrypoint: ["/pod", "-P"] },
    });
    const client = new RegistryClient(upstream.host, { insecure: true });
    for (const tag of ["v3.7", "v3.7.0", "v3.7.0-0.104.0.0"])
      await pushImage(client, "openshift3/ose-pod", tag, sandbox);
    await pushImage(client, "team/web", "v1", await webImage("from upstream"));
    await client.close();
  });

  afterAll(() => Promise.all([site.destroy(), upstream.close()]));

  test("a tag that does not exist fails before anything starts, and names the nearest", async () => {
    const { code, stderr } = await upWith(`${registry}/openshift3/ose-pod:v3.7.0-0.104.0`);

    expect(code).toBe(1);
    expect(stderr).toContain(
      "ose-pod:v3.7.0-0.104.0 does not exist. The nearest tags are: v3.7.0-0.104.0.0, v3.7.0, v3.7",
    );
    expect(existsSync(site.data.path("cluster", "nodes"))).toBe(false);
    expect(await site.parts()).toEqual([]);
  });

  test("an override that the cluster may not reach is refused", async () => {
    expect((await upWith(`${registry}/openshift3/ose-pod:v3.7`, 1)).stderr).toContain(
      `without --host-port ${upstream.port}`,
    );
    expect((await upWith(`${upstream.host}/openshift3/ose-pod:v3.7`)).stderr).toContain(
      "an isolated cluster may not use",
    );
  });

  test("an override that exists is copied into Berth's registry and pinned", async () => {
    expect(await upWith(`${registry}/openshift3/ose-pod:v3.7.0-0.104.0.0`)).toMatchObject({ code: 0 });

    for (const tag of ["istag/sandbox:latest", "istag/builder:latest"]) {
      expect(await site.oc("get", tag, "-n", "berth-system", "-o", "jsonpath={.image.metadata.name}")).toBe(
        sandbox.digest,
      );
    }
    const containerd = site.data.path("cluster", "nodes", "node1", "root", "etc", "containerd", "overlayfs.toml");
    expect(readFileSync(containerd, "utf8")).toContain(`/berth-system/sandbox@${sandbox.digest}"`);
  });

  test("nodes pull other images from that registry too", async () => {
    await site.kubectl("run", "web", `--image=${registry}/team/web:v1`);
    expect(await site.kubectl("wait", "pod/web", "--for=condition=Ready", "--timeout=2m")).toContain("condition met");
  });

  test("once it is copied, up no longer needs the other registry", async () => {
    await site.berth("down");
    upstream.content.clear();
    expect(await site.run("berth", ["up", "--isolated"])).toMatchObject({ code: 0 });
  });

  test("a node that has lost the image and cannot pull it back is named, with that image and not the application's", async () => {
    await site.berth("node", "stop", "node1");
    await rm(site.data.path("cluster", "nodes", "node1", "root", "var", "lib", "containerd"), { recursive: true });
    await site.berth("images", "delete", sandbox.digest, "--force");
    await site.kubectl("run", "stuck", `--image=${registry}/team/web:v1`, '--overrides={"spec":{"nodeName":"node1"}}');
    const image = `${INTERNAL_REGISTRY}/berth-system/sandbox@${sandbox.digest}`;

    const { code, stderr } = await site.run("berth", ["node", "start", "node1"]);
    expect(code).toBe(1);
    expect(stderr).toMatch(/cause: sandbox-image.* on node1/);
    expect(stderr).toContain(`image: ${image}`);
    expect(stderr).not.toContain("gave up");

    const why = async () => JSON.parse(await site.berth("why", "pod/stuck", "-o", "json")).findings;
    await eventually(why).toMatchObject([
      {
        cause: "sandbox-image",
        image,
        affected: expect.arrayContaining([{ kind: "Node", name: "node1" }]),
        notes: expect.arrayContaining([expect.stringContaining("destroyed by admin")]),
      },
    ]);
  });
});
