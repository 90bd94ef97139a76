import { deflateSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { INTERNAL_REGISTRY as HOST, RegistryNames } from "#core/images/registry-names";
import { ConfigMaps, Deployments, Pods, Secrets } from "#core/kinds/kubernetes";
import { resourceType } from "#core/kinds/objects";
import { STORED_TYPES } from "../sources/stored-objects.ts";
import { APP, ONE, TWO } from "../testing/bare-context.ts";
import { ELSEWHERE, holdsIn } from "../testing/searched-registry.ts";
import { MAX_UNPACKED_BYTES } from "./decode.ts";

const [DeploymentConfigs, BuildConfigs, Builds] = STORED_TYPES;
const Widgets = resourceType("example.com/v1", "Widget", "widgets", "namespaced");
const tagged = (project, stream, ...tags) => tags.map((tag) => ({ project, stream, tag }));
/** `team/app` has no `latest`, and `team/copy` has one of its images too. */
const REGISTRY = [
  ...tagged("team", "app", "v1", "v2", "7", "1.2-amd64"),
  ...tagged("team", "base", "latest", "v1"),
  ...tagged("here", "web", "latest", "v1"),
  { project: "team", stream: "app", digest: ONE },
  { project: "team", stream: "app", digest: TWO },
  { project: "team", stream: "copy", digest: TWO },
];
const metadata = { namespace: "here", name: "subject" };
const holdsOf = (type, object, names?) => holdsIn(REGISTRY, type, { metadata, ...object }, names);
const inSpec = (spec, names?) => holdsOf(Widgets, { apiVersion: "v1", spec }, names);
const base64 = (content) => Buffer.from(content).toString("base64");
const podOf = (image) => ({ containers: [{ name: "main", image }] });

describe("a full reference holds exactly what it names", () => {
  test.each([
    ["a tag beside a digest", `${APP}:v1@${ONE}`, `team/app@${ONE}`],
    ["a digest that another repository has too", `${APP}@${TWO}`, `team/app@${TWO}`],
    ["a tag that is yet to be pushed", `${APP}:v9`, "team/app:v9"],
    ["OpenShift 3's name", "docker-registry.default.svc:5000/team/app:v1", "team/app:v1"],
    ["localhost for the published address", "localhost:8443/team/app:v1", "team/app:v1"],
    ["an alias in capitals, with its port", "Registry.Example.TEST:443/team/app:v1", "team/app:v1"],
    ["a transport", `docker://${APP}:v1`, "team/app:v1"],
    ["a shell's default", `run "\${IMAGE:-${APP}:v1}"`, "team/app:v1"],
    ["JSON in a string, at the start of a line", JSON.stringify(`a\n${APP}:v1`), "team/app:v1"],
    ["JSON with escaped slashes", `${APP}:v1`.replaceAll("/", "\\/"), "team/app:v1"],
    ["a query", `https://ci.example.com/?image=${encodeURIComponent(`${APP}@${TWO}`)}`, `team/app@${TWO}`],
    ["a properties file", `image=${APP.replace(":", "\\:")}\\:v1`, "team/app:v1"],
    ["a key", { [`${APP}:v1`]: true }, "team/app:v1"],
    ["a container with no tag", podOf(APP), "team/app:latest"],
    ["a stream's tag", { from: { kind: "ImageStreamTag", name: "web:v1" } }, "here/web:v1"],
    [
      "a stream's image",
      { from: { kind: "ImageStreamImage", namespace: "team", name: `app@${TWO}` } },
      `team/app@${TWO}`,
    ],
  ])("%s", async (_, spec, expected) => expect(await inSpec(spec)).toEqual([expected]));

  test("a line that is broken inside the reference", async () => {
    expect(await inSpec(`image: "${HOST}/team/\\\n    app:v1"`)).toContain("team/app:v1");
    expect(await inSpec(`run ${APP}:v1\\\n  --rm`)).toContain("team/app:v1");
  });

  test.each([
    "my-registry.example.test/team/app:v1",
    "eu.registry.example.test/team/base",
    "localhost:8444/team/app:v1",
    `quay.example.com/team/app@${ONE}`,
    `quay.example.com/team/app:v1@${ONE}`,
  ])("%s is another registry's", async (image) => expect(await inSpec(image)).toEqual([]));

  test("nesting has no limit, and a document may contain itself", async () => {
    const loop = [`${APP}:v1`];
    loop.push(loop);
    let spec = loop;
    for (let depth = 0; depth < 50_000; depth++) spec = [spec];
    expect(await inSpec(spec)).toEqual(["team/app:v1"]);
  });
});

describe("a short name is resolved as for a pod", () => {
  const namesWith = (shortNames) =>
    new RegistryNames({
      internal: HOST,
      published: HOST,
      others: [],
      shortNames: { search: [], aliases: {}, ...shortNames },
    });
  const dormant = (image, shortNames) =>
    holdsOf(Deployments, { spec: { replicas: 0, template: { spec: podOf(image) } } }, namesWith(shortNames));

  test("by an alias, by the search list, and as a stream of the project", async () => {
    expect(await dormant(`acme/shop@${TWO}`, { aliases: { "acme/shop": APP } })).toEqual([`team/app@${TWO}`]);
    expect(await dormant(`team/app@${TWO}`, { search: ["example.com", HOST] })).toEqual([`team/app@${TWO}`]);
    expect(await dormant("team/base", { search: [HOST] })).toEqual(["team/base:latest"]);
    expect(await dormant("web:v1", {})).toEqual(["here/web:v1"]);
  });

  test("in any text too", async () => {
    const names = namesWith({ aliases: { shop: APP } });
    expect(await inSpec("--image=shop:v1", names)).toEqual(["team/app:v1"]);
    expect(await inSpec("FROM shop\nARG TAG=v1", names)).toEqual(["team/app:v1?"]);
    expect(await inSpec("image: shop\ntag: v2", names)).toEqual(["team/app:v2?"]);
  });

  test("one that leads elsewhere is only a guess", async () => {
    const elsewhere = { search: [HOST], aliases: { "team/app": "example.com/team/app" } };
    expect(await dormant("team/app:v1", elsewhere)).toEqual(["team/app:v1?"]);
  });
});

describe("a repository with no tag holds its tags and digests that are words of the object", () => {
  test.each([
    ["a chart's values", { repository: APP, tag: "v1" }, ["team/app:v1?"]],
    ["the same as text", `image:\n  repository: ${APP}\n  tag: "v1"\n`, ["team/app:v1?"]],
    ["a number", { registry: HOST, repository: "team/app", tag: 7 }, ["team/app:7?"]],
    ["a digest", { url: `oci://${APP}`, ref: { digest: ONE } }, [`team/app@${ONE}?`]],
    ["a digest with no algorithm", { repository: `${APP}@sha256`, tag: ONE.slice(7) }, [`team/app@${ONE}?`]],
    [
      "kustomize",
      { name: "old", newName: APP, newTag: "v1", was: "example.com/old:v2" },
      ["team/app:v1?", "team/app:v2?"],
    ],
    [
      "a chart in a project's folder",
      { repoURL: `${HOST}/team`, chart: "app", targetRevision: "v2" },
      ["team/app:v2?"],
    ],
    ["five parts", { host: HOST.split(":")[0], port: 5000, org: "team", name: "app", at: "v2" }, ["team/app:v2?"]],
    ["the registry's API", `https://${HOST}/v2/team/app/manifests/7`, ["team/app:7?", "team/app:v2?"]],
    ["a variable for the tag", `TAG=v1\nrun ${APP}:$TAG`, ["team/app:v1?"]],
    ["a variable for the registry", "run $REGISTRY/team/app:v1", ["team/app:v1?"]],
    ["a variable for the project", `P=team; run ${HOST}/$P/app:v1`, ["team/app:v1?"]],
    ["no registry at all", { repository: "team/app", tag: "v1" }, ["team/app:v1?"]],
    [
      "a template's parameters",
      { name: `app:\${V}`, parameters: [{ value: "team" }, { value: "v2" }] },
      ["team/app:v2?"],
    ],
    ["a trigger as text", "from:\n  kind: ImageStreamTag\n  name: app:v1\n  namespace: team", ["team/app:v1?"]],
    ["a stream of the project", { image: { name: "web", tag: "v1" } }, ["here/web:latest?", "here/web:v1?"]],
    ["a tag in a Secret as text", `repository: ${APP}\ndata:\n  tag: ${base64("v2\n")}`, ["team/app:v2?"]],
    ["nothing else", `${HOST}/team/base`, ["team/base:latest?"]],
  ])("%s", async (_, spec, expected) => expect(await inSpec(spec)).toEqual(expected));

  test("a full stop is not taken for part of a tag alone", async () => {
    expect(await inSpec(`Roll back to ${APP}:v1.`)).toContain("team/app:v1?");
  });
});

test("any other digest holds its image in every repository", async () => {
  expect(await inSpec({ pinned: TWO })).toEqual([`team/app@${TWO}?`, `team/copy@${TWO}?`]);
  expect(await inSpec({ pinned: ELSEWHERE })).toEqual([]);
});

describe("guessing does not keep everything", () => {
  test.each([
    ["words that happen to be a stream and a tag", { app: "web", project: "team", version: "v1" }, []],
    ["a stream's name at the end of another", { role: "system:image-web" }, []],
    ["a path that ends like a repository", "/var/lib/team/base", []],
    ["a tag that is part of a longer word", { repository: APP, tag: "v1.5", other: "dev-v2" }, []],
    ["a manifest's apiVersion", `apiVersion: v1\nrepository: ${APP}\ntag: v2`, ["team/app:v2?"]],
    ["words beside a full reference", { image: `${APP}@${TWO}`, copy: "team", tag: "v1" }, [`team/app@${TWO}`]],
  ])("%s", async (_, spec, expected) => expect(await inSpec(spec)).toEqual(expected));

  test("a login for the registry", async () => {
    const data = { ".dockerconfigjson": base64(JSON.stringify({ auths: { [HOST]: { username: "web" } } })) };
    expect(await holdsOf(Secrets, { type: "kubernetes.io/dockerconfigjson", data })).toEqual([]);
  });
});

describe("pods", () => {
  const running = (image, imageID) =>
    holdsOf(Pods, { spec: podOf(image), status: { containerStatuses: [{ name: "main", image: imageID, imageID }] } });

  test("an image volume", async () => {
    const spec = { ...podOf("example.com/other"), volumes: [{ name: "model", image: { reference: APP } }] };
    expect(await holdsOf(Pods, { spec })).toEqual(["team/app:latest"]);
  });

  test("a trigger in an annotation, unless it cannot be read", async () => {
    const annotated = (value) =>
      holdsOf(Pods, { metadata: { namespace: "prod", annotations: { "image.openshift.io/triggers": value } } });
    expect(await annotated(JSON.stringify([{ from: { kind: "ImageStreamTag", name: "app:v1" } }]))).toEqual([
      "prod/app:v1",
    ]);
    expect(await annotated("[{")).toEqual([]);
  });

  test("the digest that a tag gave, in the pod's repository and not the one that the node first pulled from", async () => {
    expect(await running(`${APP}:v1`, `${HOST}/team/copy@${TWO}`)).toEqual(["team/app:v1", `team/app@${TWO}`]);
    expect(await running(`${APP}@${TWO}`, `${APP}@${ONE}`)).toEqual([`team/app@${TWO}`]);
    expect(await running("example.com/team/app", `${APP}@${ONE}`)).toEqual([]);
  });

  test("the digest that a node found for a short name", async () => {
    expect(await running("team/app", `docker-pullable://${APP}@${ONE}`)).toEqual([`team/app@${ONE}`]);
  });
});

describe("Berth's own kinds", () => {
  const spec = {
    strategy: {
      dockerStrategy: { buildArgs: [{ name: "BASE", value: `${APP}@${ONE}` }], env: [{ value: `${APP}:v2` }] },
    },
    output: { to: { kind: "ImageStreamTag", name: "web:v1" } },
  };
  const inputs = ["team/app:v2", `team/app@${ONE}`];

  test("a BuildConfig holds its arguments and variables, and not its output", async () => {
    expect(await holdsOf(BuildConfigs, { spec })).toEqual(inputs);
  });

  test("a Build holds its output too, until it is over", async () => {
    expect(await holdsOf(Builds, { spec, status: { phase: "Running" } })).toEqual(["here/web:v1", ...inputs]);
    expect(await holdsOf(Builds, { spec, status: { phase: "Complete" } })).toEqual([]);
  });

  test("a build's pod does not hold what is packed into it", async () => {
    const ownerReferences = [{ kind: "Build", controller: true }];
    const pod = { spec: { containers: [{ env: [{ value: base64(gzipSync(`${APP}:v1`)) }] }] } };
    expect(await holdsOf(Pods, { ...pod, metadata: { ...metadata, ownerReferences } })).toEqual([]);
    expect(await holdsOf(Pods, pod)).toEqual(["team/app:v1"]);
  });

  test("a DeploymentConfig holds its annotations", async () => {
    const annotations = { worker: `${APP}@${ONE}` };
    expect(await holdsOf(DeploymentConfigs, { metadata: { ...metadata, annotations } })).toEqual([`team/app@${ONE}`]);
  });
});

describe("encoded values", () => {
  const release = base64(gzipSync(JSON.stringify({ manifest: `image:\n${APP}:v1` })));
  const wrapped = base64(`# ${"padding ".repeat(6)}\nimage: ${APP}:v1\n`).replace(/.{76}/g, "$&\n    ");

  test.each([
    ["a Secret", Secrets, { data: { env: base64(`IMAGE=${APP}:v1`) } }],
    ["a Secret saved as UTF-16", Secrets, { data: { env: base64(Buffer.from(`\ufeff${APP}:v1`, "utf16le")) } }],
    ["a Helm release in a Secret", Secrets, { data: { release: base64(release) } }],
    ["a Helm release in a ConfigMap", ConfigMaps, { data: { release } }],
    ["compressed binary data", ConfigMaps, { binaryData: { bundle: base64(gzipSync(`${APP}:v1`)) } }],
    ["binary data that starts like UTF-16", ConfigMaps, { binaryData: { record: base64(`K\0\0\0\x02${APP}:v1\0`) } }],
    ["zlib in a custom resource", Widgets, { spec: base64(deflateSync(`${APP}:v1`)) }],
    ["wrapped base64 in a script", Widgets, { spec: `base64 -d <<EOF\n    ${wrapped}\nEOF\n` }],
    [
      "a value beside a damaged one",
      Secrets,
      { data: { bad: base64(release.slice(0, 20)), good: base64(`${APP}:v1`) } },
    ],
  ])("%s", async (_, type, object) => expect(await holdsOf(type, object)).toEqual(["team/app:v1"]));

  test("unpacking stops at its limit", async () => {
    const bomb = gzipSync(`${APP}:early${" ".repeat(MAX_UNPACKED_BYTES + 2 ** 20)}${APP}:late`, { level: 1 });
    expect(await holdsOf(Secrets, { data: { bomb: base64(bomb) } })).toEqual(["team/app:early"]);
  });
});

// A pattern that backtracks would take hours on these, or overflow.
test.each([
  "a",
  "a-",
  "a--",
  "a.",
  "a/",
  "a:",
  "-",
  "\\",
  "%25",
  "image",
  "image: ",
  `${HOST}/`,
  `${APP}-`,
  "-----BEGIN A-----\n",
  `${"A".repeat(64)}\n`,
])("two megabytes of %j are searched", async (unit) => {
  const noise = unit.repeat(2 ** 21 / unit.length);
  expect(await inSpec(`${HOST}/${noise} ${HOST} ${APP}:v1`)).toContain("team/app:v1");
});
