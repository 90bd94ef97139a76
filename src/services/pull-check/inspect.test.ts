import { describe, expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { type Descriptor, type Manifest, MediaType } from "#core/images/manifest";
import { type ImageSource, inspect } from "./inspect.ts";

const part = (name: string): Descriptor => ({ mediaType: "any", digest: digestOf(name), size: 1 });

describe("following an image as a node does", () => {
  const builtFor = (architecture: string): Manifest => ({
    mediaType: MediaType.ociManifest,
    config: part("config"),
    layers: [part(`${architecture} layer`)],
    children: [],
  });
  const children = ["amd64", "arm64"].map((architecture) => ({
    ...part(architecture),
    platform: { os: "linux", architecture },
  }));
  const index: Manifest = { mediaType: MediaType.ociIndex, layers: [], children };

  function check(manifest: Manifest, platforms: string[], lost = "nothing") {
    const architectureOf = (digest: string) => children.find((child) => child.digest === digest)?.platform.architecture;
    const source: ImageSource = {
      manifest: async (digest) => (digest === digestOf(lost) ? undefined : builtFor(architectureOf(digest) ?? "")),
      blobState: async ({ digest }) => (digest === digestOf(lost) ? "missing" : "present"),
      details: async (digest) => ({ os: "linux", architecture: architectureOf(digest) ?? "amd64" }),
    };
    return inspect(source, digestOf("root"), manifest, platforms);
  }

  test("only the platforms of the nodes count", async () => {
    expect(await check(index, ["linux/amd64"], "arm64 layer")).toBeUndefined();
    expect(await check(index, ["linux/amd64", "linux/arm64"], "arm64 layer")).toMatchObject({
      cause: "blob-not-found",
      blobs: [digestOf("arm64 layer")],
    });
    expect(await check(index, ["linux/arm64"], "arm64")).toMatchObject({ cause: "digest-not-found" });
  });

  test("an index or an image may lack a node's platform", async () => {
    expect((await check(index, ["linux/s390x"]))?.summary).toBe(
      "it is built for linux/amd64, linux/arm64, not for linux/s390x",
    );
    expect(await check(builtFor("amd64"), ["linux/arm64"])).toMatchObject({ cause: "platform-mismatch" });
  });
});
