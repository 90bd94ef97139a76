import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { MediaType } from "#core/images/manifest";
import { parseReference } from "#core/images/reference";
import { scratchFolder } from "#core/support/testing/scratch";
import { RegistryClient } from "#runtime/registry-client/client";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { assembleImage } from "./assemble.ts";
import { ARCHITECTURE, loadOrSaveImage, pushImage } from "./image.ts";
import { openOutsideImage } from "./outside-image.ts";

const image = await assembleImage({ layers: [{ "/pause": { content: "x" } }], config: {} });
let registry: MockRegistry;
let client: RegistryClient;
const open = (tag: string) => openOutsideImage(client, parseReference(`${registry.host}/pause:${tag}`));

beforeEach(async () => {
  registry = await MockRegistry.start();
  client = new RegistryClient(registry.host, { insecure: true });
  await pushImage(client, "pause", "3.10", image);
  return () => Promise.all([client.close(), registry.close()]);
});

function pushIndex(tag: string, ...architectures: string[]): Promise<void> {
  const manifests = architectures.map((architecture) => ({
    mediaType: MediaType.ociManifest,
    digest: architecture === ARCHITECTURE ? image.digest : `sha256:${"0".repeat(64)}`,
    size: image.manifest.length,
    platform: { os: "linux", architecture },
  }));
  const index = JSON.stringify({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests });
  return client.putManifest("pause", tag, MediaType.ociIndex, Buffer.from(index));
}

test("of an index, this machine's image is taken", async () => {
  await pushIndex("multi", "mips", ARCHITECTURE);
  expect((await open("multi")).digest).toBe(image.digest);
});

test("an index without one says what it has", async () => {
  await pushIndex("foreign", "mips");
  await expect(open("foreign")).rejects.toThrow(`is not built for linux/${ARCHITECTURE}, only linux/mips`);
});

test("a missing tag is reported with the nearest ones", async () => {
  await expect(open("3.1")).rejects.toThrow("pause:3.1 does not exist. The nearest tags are: 3.10");
});

test("a download with a damaged layer keeps nothing", async () => {
  const folder = scratchFolder();
  for (const [path, content] of registry.content) if (path.includes("/blobs/")) content.reverse();
  await expect(loadOrSaveImage(join(folder, "image"), () => open("3.10"))).rejects.toMatchObject({
    code: "DIGEST_INVALID",
  });
  expect(await readdir(folder)).toEqual([]);
});
