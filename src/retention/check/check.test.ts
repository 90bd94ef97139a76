import type { Node } from "kubernetes-types/core/v1.js";
import { describe, expect, test } from "vitest";
import { digestOf } from "../../images/digest.ts";
import { type Descriptor, type Manifest, MediaType } from "../../images/manifest.ts";
import { WORKLOAD_TYPES, type Workload } from "../../kube/workload-types.ts";
import { reportOf } from "./findings.ts";
import { type ImageSource, inspect } from "./inspect.ts";
import { needsOf } from "./needs.ts";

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

describe("what a workload needs", () => {
  const nodes: Node[] = ["amd64", "arm64"].map((arch) => ({
    metadata: { labels: { "kubernetes.io/os": "linux", "kubernetes.io/arch": arch } },
  }));
  const spec = { containers: [{ name: "app", image: "app" }] };
  const needs = (kind: string, workload: object) =>
    needsOf(WORKLOAD_TYPES.find((type) => type.kind === kind) ?? expect.unreachable(), workload as Workload, nodes);

  test("the platforms that its selector and affinity allow", () => {
    const matchExpressions = [{ key: "kubernetes.io/arch", operator: "NotIn", values: ["arm64"] }];
    const affinity = {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] } },
    };
    const platforms = (more: object) => needs("Pod", { spec: { ...spec, ...more } })[0]?.platforms;
    expect(platforms({})).toEqual(["linux/amd64", "linux/arm64"]);
    expect(platforms({ nodeSelector: { "kubernetes.io/arch": "arm64" } })).toEqual(["linux/arm64"]);
    expect(platforms({ affinity })).toEqual(["linux/amd64"]);
  });

  test("nothing, once it has finished", () => {
    const conditions = [{ type: "Complete", status: "True" }];
    expect(needs("Pod", { spec, status: { phase: "Succeeded" } })).toEqual([]);
    expect(needs("Job", { spec: { template: { spec } }, status: { conditions } })).toEqual([]);
  });

  test("a fault is a problem for a dormant workload, and a warning for an old revision", () => {
    const dormant = { spec: { replicas: 0, template: { spec } } };
    const fault = { cause: "tag-not-found", summary: "" } as const;
    const judge = (kind: string, workload: object) => reportOf(needs(kind, workload).map((need) => ({ need, fault })));
    expect(judge("CronJob", { spec: { jobTemplate: dormant } })).toMatchObject({ ok: false, problems: [fault] });
    const revision = { ...dormant, metadata: { ownerReferences: [{ controller: true }] } };
    expect(judge("ReplicaSet", revision)).toMatchObject({ ok: true, warnings: [fault] });
  });
});
