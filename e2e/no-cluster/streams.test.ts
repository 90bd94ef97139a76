import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { waitFor } from "#core/support/wait";
import { startStandaloneServer } from "#operations/cluster/standalone-server";
import { pushImage } from "#operations/platform/image";
import { imageOf, TestServer } from "#server/testing/test-server";
import { ImageStreamTags } from "#services/streams/schemas";
import { Site, uniqueName } from "../support/site.ts";

let site: Site;
/** Another Berth stands in for OpenShift's registry: it has TLS of its own, and a token service. */
let upstream: TestServer;

beforeAll(async () => {
  [site, upstream] = await Promise.all([Site.create(), TestServer.start()]);
  const credentials = { username: "mover", password: upstream.token };
  const registries = { [upstream.host]: { ca: await site.file("upstream.crt", upstream.ca), credentials } };
  await startStandaloneServer(
    site.data,
    await site.file("config.yaml", JSON.stringify({ registries, imports: { interval: "1s" } })),
  );
});
afterAll(() => Promise.all([site.destroy(), upstream.destroy()]));

async function newProject() {
  const [name, kube] = [uniqueName("streams"), await site.kube()];
  await site.oc("new-project", name, "--skip-config-write");
  const oc = (line: string) => site.oc("-n", name, ...line.split(" "));
  const digestAt = (tag: string) => oc(`get istag/${tag} -o jsonpath={.image.metadata.name}`);
  return {
    name,
    oc,
    digestAt,
    reaches: (tag: string, digest: string) =>
      waitFor(
        tag,
        async () => (await kube.get(ImageStreamTags, { namespace: name, name: tag })).image.metadata.name === digest,
      ),
    async push(to: string, content: string) {
      const [[stream, tag = ""], image, client] = [to.split(":"), await imageOf(content), await site.registryClient()];
      await pushImage(client, `${name}/${stream}`, tag, image).finally(() => client.close());
      return image.digest;
    },
  };
}

describe.concurrent("oc, with no cluster,", () => {
  test("tags, promotes, aliases and deletes", async () => {
    const [dev, prod] = [await newProject(), await newProject()];
    const first = await dev.push("app:latest", "one");
    await dev.oc("tag app:latest app:stable --alias");
    await dev.oc(`tag app:latest ${prod.name}/web:live`);
    const second = await dev.push("app:latest", "two");
    expect([await dev.digestAt("app:stable"), await prod.digestAt("web:live")]).toEqual([second, first]);

    await prod.oc(`tag ${dev.name}/app@${second} web:live`);
    expect(await prod.oc("get is/web -o jsonpath={.status.tags[0].items[*].image}")).toBe(`${second} ${first}`);
    await prod.oc("tag -d web:live");
    await expect(prod.digestAt("web:live")).rejects.toThrow("not found");
  });

  test("shows streams, tags and images", async () => {
    const { name, oc, push } = await newProject();
    const [old, digest] = [await push("app:v", "old"), await push("app:v", "shown")];
    await oc("annotate istag/app:v note=kept");
    const pullSpec = `${await site.registry()}/${name}/app@${digest}`;
    expect(await oc("describe is/app")).toMatch(new RegExp(`\\* ${pullSpec}.*${old}`, "s"));
    expect(await oc("describe istag/app:v")).toMatch(/note=kept.*Command:\s+run/s);
    expect(await oc(`describe isimage/app@${old.slice(7, 19)}`)).toContain(old);
    expect(await oc(`describe image/${digest}`)).toMatch(/Image Size:\s+\d+B/);
    expect(await oc("describe itag/app:v")).toContain(digest);
    expect(await oc("get istag")).toMatch(new RegExp(`app:v\\s+${pullSpec}`));
    expect(await oc("get itag")).toMatch(new RegExp(`app:v\\s+Push\\s+image/${digest}\\s+2`));
    expect(await oc("adm top imagestreams")).toMatch(new RegExp(`${name}/app\\s+\\d+B\\s+1\\s+1`));
  });

  test("finds the registry, and logs in to it", async () => {
    const { name, oc, push } = await newProject();
    await oc("create imagestream app");
    const digest = await push("app:v", "login");
    expect(await oc("registry info")).toBe(await site.registry());
    const authFile = await site.file("login.json", "{}");
    await oc(`registry login --to=${authFile}`);
    expect(await readFile(authFile, "utf8")).toContain(await site.registry());
    const env = { REGISTRY_AUTH_FILE: authFile };
    const manifest = await site.must(
      "skopeo",
      ["inspect", "--raw", `docker://${await site.registry()}/${name}/app:v`],
      { env },
    );
    expect(digestOf(manifest)).toBe(digest);
  });

  test("imports one tag, again on request, and on schedule", async () => {
    const [{ oc, digestAt, reaches }, from] = [await newProject(), await upstream.newProject()];
    const source = `${upstream.host}/${from}/base`;
    const first = await upstream.push(`${from}/base:1`, "first");
    expect(await oc(`import-image base:1 --from=${source}:1 --confirm --dry-run`)).toContain(first);
    await expect(oc("get is/base")).rejects.toThrow("not found");
    expect(await oc(`import-image base:1 --from=${source}:1 --confirm`)).toContain(`${source}@${first}`);
    await oc(`tag --scheduled ${source}:1 base:followed`);
    await reaches("base:followed", first);

    const second = await upstream.push(`${from}/base:1`, "second");
    await reaches("base:followed", second);
    expect(await digestAt("base:1")).toBe(first);
    await oc("import-image base:1");
    expect(await digestAt("base:1")).toBe(second);

    await expect(oc(`import-image base:2 --from=${source}:2`)).rejects.toThrow(/exited with 1.*manifest unknown/s);
    expect(await oc("describe is/base")).toContain("Import failed (NotFound)");
  });

  test("moves a stream over with its digests, so that it outlives the old registry", async () => {
    const [{ name, oc }, from] = [await newProject(), await upstream.newProject()];
    const digests = [await upstream.push(`${from}/app:1`, "moved 1"), await upstream.push(`${from}/app:2`, "moved 2")];
    await oc(
      `import-image app --from=${upstream.host}/${from}/app --all --confirm --reference-policy=local --import-mode=PreserveOriginal`,
    );
    await waitFor("the copies", async () => !(await oc("get is/app -o jsonpath={.status.tags[*].conditions}")));
    expect((await upstream.fetch(`/apis/project.openshift.io/v1/projects/${from}`, { method: "DELETE" })).ok).toBe(
      true,
    );
    await waitFor("the old project to go", async () => !(await upstream.fetch(`/v2/${from}/app/manifests/1`)).ok);

    for (const [index, digest] of digests.entries()) {
      const folder = `${site.scratch}/${name}-${index}`;
      await site.skopeo("copy", `docker://${await site.registry()}/${name}/app:${index + 1}`, `dir:${folder}`);
      expect(digestOf(await readFile(`${folder}/manifest.json`))).toBe(digest);
    }
  });
});
