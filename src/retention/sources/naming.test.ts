import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { findReferences } from "../../images/find-references.ts";
import { formatPulled, INTERNAL_REGISTRY, type LocalReference } from "../../images/registry-names.ts";
import { ConfigMaps, Pods, Secrets } from "../../kube/types.ts";
import type { Workload } from "../../kube/workload-types.ts";
import { APP, NAMES, ONE, TWO } from "../testing/bare-context.ts";
import { MAX_UNPACKED_BYTES, objectHolds } from "./other-objects.ts";
import { workloadHolds } from "./workloads.ts";

const pulled = (found: { reference: LocalReference }[]) => [
  ...new Set(found.map(({ reference }) => formatPulled(reference))),
];
const base64 = (content: string | Buffer) => Buffer.from(content).toString("base64");

describe("another spelling of the reference", () => {
  test.each<[string, unknown, string]>([
    ["no tag", APP, "team/app:latest"],
    ["a tag beside a digest", `${APP}:v1@${ONE}`, `team/app@${ONE}`],
    ["OpenShift 3's name", "docker-registry.default.svc:5000/team/app:v1", "team/app:v1"],
    ["localhost for the published address", "localhost:8443/team/app:v1", "team/app:v1"],
    ["an alias in capitals, with its port", "Registry.Example.TEST:443/team/app:v1", "team/app:v1"],
    ["a transport", `docker://${APP}:v1`, "team/app:v1"],
    ["a shell's default", `run "\${IMAGE:-${APP}:v1}"`, "team/app:v1"],
    ["JSON in a string, at the start of a line", JSON.stringify(`a\n${APP}:v1`), "team/app:v1"],
    ["JSON with escaped slashes", `${APP}:v1`.replaceAll("/", "\\/"), "team/app:v1"],
    ["a chart's values", { repository: APP, tag: "v1" }, "team/app:v1"],
    ["values in three parts", { registry: INTERNAL_REGISTRY, repository: "team/app", tag: 7 }, "team/app:7"],
    ["values with a digest", { repository: APP, tag: "v1", digest: ONE }, `team/app@${ONE}`],
    ["kustomize", { name: "app", newName: APP, newTag: "v1" }, "team/app:v1"],
    ["a stream's tag", { from: { kind: "ImageStreamTag", name: "app:v1" } }, "here/app:v1"],
    [
      "a stream's image",
      { from: { kind: "ImageStreamImage", namespace: "team", name: `app@${ONE}` } },
      `team/app@${ONE}`,
    ],
  ])("%s", (_, document, expected) => {
    expect(pulled(findReferences([document], NAMES, "here"))).toEqual([expected]);
  });

  test.each([
    "my-registry.example.test/team/app",
    "eu.registry.example.test/team/app",
    "localhost:8444/team/app",
    "team/app",
  ])("%s is another registry's", (image) => expect(findReferences(image, NAMES)).toEqual([]));

  test("nesting has no limit", () => {
    let document: unknown = APP;
    for (let depth = 0; depth < 50_000; depth++) document = [document];
    expect(findReferences(document, NAMES)).toHaveLength(1);
  });
});

describe("field not scanned", () => {
  const holdsOf = (pod: object) => pulled(workloadHolds(Pods, pod as Workload, NAMES));
  const running = (image: string, imageID: string) =>
    holdsOf({
      spec: { containers: [{ name: "app", image }] },
      status: { containerStatuses: [{ name: "app", image: imageID, imageID }] },
    });

  test("an image volume", () => {
    expect(holdsOf({ spec: { volumes: [{ name: "model", image: { reference: `${APP}@${ONE}` } }] } })).toEqual([
      `team/app@${ONE}`,
    ]);
  });

  test("a trigger in an annotation, unless it cannot be read", () => {
    const annotated = (value: string) =>
      holdsOf({ metadata: { namespace: "prod", annotations: { "image.openshift.io/triggers": value } } });
    expect(annotated(JSON.stringify([{ from: { kind: "ImageStreamTag", name: "app:v1" } }]))).toEqual(["prod/app:v1"]);
    expect(annotated("[{")).toEqual([]);
  });

  test("the digest that a tag gave, in the pod's repository and not the one that the node first pulled from", () => {
    expect(running(`${APP}:v1`, `${INTERNAL_REGISTRY}/other/copy@${ONE}`)).toEqual(["team/app:v1", `team/app@${ONE}`]);
    expect(running(`${APP}@${TWO}`, `${APP}@${ONE}`)).toEqual([`team/app@${TWO}`]);
    expect(running("example.com/team/app", `${APP}@${ONE}`)).toEqual([]);
  });

  test("the digest that a node found for a short name", () => {
    expect(running("team/app", `docker-pullable://${APP}@${ONE}`)).toEqual([`team/app@${ONE}`]);
  });
});

describe("encoded values", () => {
  const release = base64(gzipSync(JSON.stringify({ manifest: `image:\n${APP}:v1` })));

  test.each([
    ["a Secret", Secrets, { data: { env: base64(`IMAGE=${APP}:v1`) } }],
    ["a Secret saved as UTF-16", Secrets, { data: { env: base64(Buffer.from(`\ufeff${APP}:v1`, "utf16le")) } }],
    ["a Helm release in a Secret", Secrets, { data: { release: base64(release) } }],
    ["a Helm release in a ConfigMap", ConfigMaps, { data: { release } }],
    ["compressed binary data", ConfigMaps, { binaryData: { bundle: base64(gzipSync(`${APP}:v1`)) } }],
    [
      "a value beside a damaged one",
      Secrets,
      { data: { bad: base64(release.slice(0, 20)), good: base64(`${APP}:v1`) } },
    ],
  ])("%s", async (_, type, object) => {
    expect(pulled(await objectHolds(type, object, NAMES))).toEqual(["team/app:v1"]);
  });

  test("unpacking stops at its limit", async () => {
    const bomb = gzipSync(`${APP}:early${" ".repeat(MAX_UNPACKED_BYTES + 2 ** 20)}${APP}:late`, { level: 1 });
    expect(pulled(await objectHolds(Secrets, { data: { bomb: base64(bomb) } }, NAMES))).toEqual(["team/app:early"]);
  });
});
