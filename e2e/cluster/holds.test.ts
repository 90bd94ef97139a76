import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Digest } from "#core/images/digest";
import { BUILT_IN_REGISTRY_NAMES } from "#core/images/registry-names";
import { Pods } from "#core/kinds/kubernetes";
import { waitFor } from "#core/support/wait";
import { NO_CLUSTER } from "../support/machine.ts";
import { metricsOf } from "../support/metrics.ts";
import { ProjectPair } from "../support/project-pair.ts";
import { shared as site } from "../support/shared.ts";
import { SHARED_ALIAS } from "../support/shared-config.ts";
import { cronJob, deployment, object, pod, podSpec, scaledToZero, template } from "../support/workloads.ts";

// Every use below is set up first. Then one prune and one emptying of the trash take all that is not held, and only
// then does a node with an empty cache get the label that the pods wait for.

const FRESH = { "berth.test/fresh": "true" };
const onFreshNode = { nodeSelector: FRESH };
const nowhere = { nodeSelector: { "berth.test/nowhere": "true" } };
const base64 = (content: string | Buffer) => Buffer.from(content).toString("base64");
const widgetName = "widgets.holds.example.com";

const widgetDefinition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", widgetName, {
  spec: {
    group: "holds.example.com",
    names: { kind: "Widget", plural: "widgets" },
    scope: "Namespaced",
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
});

function deploymentConfig(name: string, image: string, more: object = {}) {
  return object("apps.openshift.io/v1", "DeploymentConfig", name, {
    spec: { replicas: 0, triggers: [], template: template(name, podSpec(image)), ...more },
  });
}

function helmRelease(name: string, image: string) {
  const release = gzipSync(JSON.stringify({ manifest: `containers:\n- image:\n    ${image}\n` }));
  return {
    ...object("v1", "Secret", name),
    metadata: { name, labels: { owner: "helm" } },
    type: "helm.sh/release.v1",
    data: { release: base64(base64(release)) },
  };
}

type Use = (name: string, image: string) => object;

/** By the kind of the holder that a prune must name. None of them has a pod. */
const KINDS: Record<string, Use> = {
  StatefulSet: (name, image) => scaledToZero("StatefulSet", name, podSpec(image)),
  ReplicaSet: (name, image) => scaledToZero("ReplicaSet", name, podSpec(image)),
  DaemonSet: (name, image) =>
    object("apps/v1", "DaemonSet", name, {
      spec: { selector: { matchLabels: { app: name } }, template: template(name, podSpec(image, nowhere)) },
    }),
  ReplicationController: (name, image) =>
    object("v1", "ReplicationController", name, { spec: { replicas: 0, template: template(name, podSpec(image)) } }),
  ControllerRevision: (name, image) =>
    object("apps/v1", "ControllerRevision", name, {
      revision: 1,
      data: { spec: { template: template(name, podSpec(image)) } },
    }),
  Job: (name, image) =>
    object("batch/v1", "Job", name, {
      spec: { suspend: true, template: template(name, podSpec(image, { restartPolicy: "Never" })) },
    }),
  DeploymentConfig: deploymentConfig,
  PodTemplate: (name, image) => object("v1", "PodTemplate", name, { template: template(name, podSpec(image)) }),
  Widget: (name, image) => object("holds.example.com/v1", "Widget", name, { spec: { steps: [{ run: image }] } }),
  ConfigMap: (name, image) => object("v1", "ConfigMap", name, { data: { "run.sh": `IMAGE=\${IMAGE:-${image}}\n` } }),
  Secret: helmRelease,
};

let pair: ProjectPair;

const FIELDS: Record<string, Use> = {
  "an init container": (name, image) =>
    deployment(name, podSpec(pair.current, { initContainers: [{ name: "init", image }] }), 0),
  "an argument": (name, image) =>
    deployment(name, { containers: [{ name: "app", image: pair.current, args: [`--helper=${image}`] }] }, 0),
  "a build argument": (name, value) =>
    object("build.openshift.io/v1", "BuildConfig", name, {
      spec: {
        source: { dockerfile: "ARG BASE\nFROM $BASE" },
        strategy: { dockerStrategy: { buildArgs: [{ name: "BASE", value }] } },
      },
    }),
  "an annotation": (name, worker) => ({
    ...deploymentConfig(name, pair.current),
    metadata: { name, annotations: { worker } },
  }),
  "a hook": (name, image) =>
    deploymentConfig(name, pair.current, {
      strategy: {
        type: "Recreate",
        recreateParams: {
          pre: { failurePolicy: "Abort", execNewPod: { containerName: "app", command: ["migrate", image] } },
        },
      },
    }),
};

const valuesOf = (image) => `image:\n  repository: ${image.replace("@", "\n  digest: ")}\n`;

/** Each names its image in parts, or by its digest alone. */
const GUESSES = {
  "values as text": (name, image) => object("v1", "ConfigMap", name, { data: { "values.yaml": valuesOf(image) } }),
  "values in a Secret": (name, image) =>
    object("v1", "Secret", name, { stringData: { "values.yaml": valuesOf(image) } }),
  "a URL and a digest": (name, image) =>
    object("holds.example.com/v1", "Widget", name, {
      spec: { url: `oci://${image.split("@")[0]}`, ref: { digest: image.split("@")[1] } },
    }),
  "a digest in a variable": (name, image) =>
    deploymentConfig(name, pair.current, {
      template: template(name, {
        containers: [{ name: "app", image: pair.current, env: [{ name: "WORKER", value: image.split("@")[1] }] }],
      }),
    }),
};

const REGISTRY_NAMES = [...BUILT_IN_REGISTRY_NAMES, SHARED_ALIAS, "the published address"];
const slug = (text: string) => text.toLowerCase().replace(/[^a-z0-9]+/g, "-");

/** Each pushes an old image of its own, under the same name as its use. */
async function useInEveryKindAndField(): Promise<void> {
  await pair.apply(widgetDefinition);
  await pair.kubectl("wait", "--for=condition=Established", `crd/${widgetName}`);
  const uses = Object.entries({ ...KINDS, ...FIELDS, ...GUESSES }).map(async ([what, use]) =>
    use(slug(what), await pair.pushInert(slug(what))),
  );
  await pair.apply(...(await Promise.all(uses)), pod("debugged", podSpec(pair.current, nowhere)));
  const ephemeralContainers = [{ name: "debug", image: await pair.pushInert("ephemeral") }];
  await (await site.kube()).request("PATCH", `/api/v1/namespaces/${pair.users}/pods/debugged/ephemeralcontainers`, {
    contentType: "application/strategic-merge-patch+json",
    body: { spec: { ephemeralContainers } },
  });

  await pair.pushInert("triggered", "followed");
  const from = { kind: "ImageStreamTag", namespace: pair.owner, name: "app:followed" };
  const triggers = [{ type: "ImageChange", imageChangeParams: { automatic: false, containerNames: ["app"], from } }];
  await pair.apply(deploymentConfig("triggered", pair.current, { triggers }));
  await site.oc("tag", "-n", pair.owner, "-d", "app:followed");

  const outside = deployment(pair.owner, podSpec(await pair.pushInert("outside-projects")), 0);
  await site.kubectl("apply", "-n", "kube-public", "-f", await site.file("outside.json", JSON.stringify(outside)));
}

async function useEverySpelling(): Promise<void> {
  const pods = REGISTRY_NAMES.map(async (name) => {
    const host = name.includes(":") ? name : await site.registry();
    const image = await pair.pushWeb(slug(name));
    return pod(slug(name), podSpec(image.replace(/^[^/]+/, host), onFreshNode));
  });
  const both = (await pair.pushWeb("tag-and-digest")).replace("@", ":long-gone@");
  await pair.apply(...(await Promise.all(pods)), pod("tag-and-digest", podSpec(both, onFreshNode)));
}

async function useDormantAndInHistory(): Promise<void> {
  await pair.apply(
    deployment("dormant", podSpec(await pair.pushWeb("dormant"), onFreshNode), 0),
    cronJob("suspended", podSpec(await pair.pushWeb("suspended"), onFreshNode)),
  );
  for (const [index, version] of ["v1", "v2", "v3"].entries()) {
    await pair.apply(deployment("rolled", podSpec(await pair.pushWeb(`rolled-${version}`), onFreshNode), 1));
    const revision = "jsonpath={.metadata.annotations.deployment\\.kubernetes\\.io/revision}";
    await pair.kubectl("wait", "deployment/rolled", `--for=${revision}=${index + 1}`);
  }
}

async function useElsewhere(): Promise<void> {
  await site.berth(
    "holds",
    "add",
    await pair.pushInert("other-cluster"),
    "--reason",
    "the cluster in the east runs it",
  );
  const folder = join(site.scratch, `${pair.owner}-git`);
  await mkdir(folder);
  await site.file(
    `${pair.owner}-git/app.json`,
    JSON.stringify(deployment("app", podSpec(await pair.pushInert("in-git")), 1)),
  );
  await site.berth("holds", "add", "--from", folder, "--reason", "the main branch deploys it");
}

let tagDeletion = "";
let streamDeletion = "";

async function useTagsThatMoveAndGo(): Promise<void> {
  await pair.pushWeb("pushed-over", "moving");
  await pair.apply(
    pod("pushed-over", podSpec(pair.tagged("moving"))),
    pod("pinned", podSpec(await pair.pushWeb("pinned", "v1"), onFreshNode)),
  );
  await pair.awaitRunning("pushed-over");
  await pair.pushInert("moved-to", "moving");
  await pair.pushWeb("by-tag", "v1");
  await pair.apply(pod("by-tag", podSpec(pair.tagged("v1"), onFreshNode)));
  tagDeletion = (await site.run("oc", ["tag", "-n", pair.owner, "-d", "app:v1"])).stderr;

  await pair.pushWeb("stream-deleted", "v1", "doomed");
  await pair.apply(pod("stream-deleted", podSpec(pair.tagged("v1", "doomed"), onFreshNode)));
  streamDeletion = (await site.run("oc", ["delete", "-n", pair.owner, "is/doomed"])).stderr;
}

/** The name is taken, so the write passes admission and is never stored: it stays where a racing one is for an instant. */
async function useInAWriteThatIsUnderWay(): Promise<void> {
  const racing = deployment("dormant", podSpec(await pair.pushInert("admitted")), 0);
  const file = await site.file("racing.json", JSON.stringify(racing));
  expect((await site.run("kubectl", ["create", "-n", pair.users, "-f", file])).stderr).toContain("AlreadyExists");
  await pair.kubectl("create", "deployment", "dry", `--image=${await pair.pushInert("dry-run")}`, "--dry-run=server");
}

describe.skipIf(NO_CLUSTER)("an image in use survives a prune and an emptied trash", () => {
  const unheld: Digest[] = [];
  let reasons: Map<string, string>;
  let node: string | undefined;

  beforeAll(async () => {
    pair = await ProjectPair.create(site);
    await Promise.all([
      useInEveryKindAndField(),
      useEverySpelling(),
      useDormantAndInHistory(),
      useElsewhere(),
      useTagsThatMoveAndGo(),
    ]);
    for (let newer = 0; newer < 50; newer++) {
      await pair.pushInert(`newer-${newer}`);
      unheld.push(pair.digestOf(`newer-${newer}`));
    }
    await useInAWriteThatIsUnderWay();
    await pair.pushInert("newest");

    reasons = (await pair.pruneForGood()).reasons;
    node = await site.berth("node", "add");
    await pair.kubectl("scale", "deployment/dormant", "--replicas=1");
    await pair.kubectl("create", "job", "suspended", "--from=cronjob/suspended");
    await pair.kubectl("rollout", "undo", "deployment/rolled", "--to-revision=1");
    await site.kubectl("label", "node", node, ...Object.entries(FRESH).map((label) => label.join("=")));
  });

  afterAll(async () => {
    if (node) await site.berth("node", "remove", node);
    await site.kubectl(
      "delete",
      "--ignore-not-found",
      "-n",
      "kube-public",
      `deployment/${pair.owner}`,
      `crd/${widgetName}`,
    );
    await pair.destroy();
  });

  async function expectKept(name: string, reason: string): Promise<void> {
    expect(reasons.get(pair.digestOf(name))).toContain(reason);
    expect(await pair.pull(name)).toMatchObject({ code: 0 });
  }

  async function expectStartsOnFreshNode(app: string, image = app): Promise<void> {
    const started = await pair.awaitRunning(app);
    expect(started.spec?.nodeName).toBe(node);
    expect(started.status?.containerStatuses?.[0]?.imageID).toContain(pair.digestOf(image));
  }

  test("the images that nothing holds did go", async () => {
    expect(unheld.filter((digest) => reasons.has(digest))).toEqual([]);
    for (const name of ["newer-0", "newer-49", "dry-run"])
      expect((await pair.pull(name)).stderr).toContain("manifest unknown");
  });

  test.each(Object.keys(KINDS))("workload kind not scanned: only a %s names it", (kind) =>
    expectKept(slug(kind), `held by ${kind} ${pair.users}/${slug(kind)}`),
  );

  test("workload kind not scanned: only a workload outside every project names it", () =>
    expectKept("outside-projects", "held by Deployment kube-public/"));

  test.each(Object.keys(FIELDS))("field not scanned: only %s names it", (field) =>
    expectKept(slug(field), `${pair.users}/${slug(field)}`),
  );

  test.each(Object.keys(GUESSES))("a name in parts: only %s has it", (how) =>
    expectKept(slug(how), `${pair.users}/${slug(how)}: a guess`),
  );

  test("field not scanned: only an ephemeral container names it", () =>
    expectKept("ephemeral", `Pod ${pair.users}/debugged`));

  test("field not scanned: only a trigger names its tag, which is deleted", () =>
    expectKept("triggered", "the deleted tag followed"));

  test.each([...REGISTRY_NAMES, "tag and digest"])(
    "another spelling of the reference: a new node pulls by %s",
    (name) => expectStartsOnFreshNode(slug(name)),
  );

  test.each(["dormant", "suspended"])("dormant workload: the %s one starts its pods later", (name) =>
    expectStartsOnFreshNode(name),
  );

  test("rollback target: the first of three revisions starts again", async () => {
    await expectStartsOnFreshNode("rolled", "rolled-v1");
    await expectKept("rolled-v2", "scale up or roll back");
  });

  test("consumer in another cluster or in Git: the prune says who holds it", async () => {
    await expectKept("other-cluster", "the cluster in the east runs it");
    await expectKept("in-git", "the main branch deploys it");
  });

  test("moving or deleting a tag strands no digest: pinned, or run by a pod that named the tag", async () => {
    await expectStartsOnFreshNode("pinned");
    await expectKept("pushed-over", `Pod ${pair.users}/pushed-over`);
  });

  test("a deleted tag or stream warns of its users, goes on resolving for them, and is counted", async () => {
    expect(tagDeletion).toMatch(new RegExp(`Warning: .*app:v1 is in use.*Pod ${pair.users}/by-tag`));
    expect(streamDeletion).toMatch(new RegExp(`Warning: .*doomed is in use.*Pod ${pair.users}/stream-deleted`));
    await expectStartsOnFreshNode("by-tag");
    await expectStartsOnFreshNode("stream-deleted");
    expect(await metricsOf(site)).toContain(
      `berth_deleted_tag_holders{project="${pair.owner}",stream="app",tag="v1"} 1`,
    );
  });

  test("a deleted tag stops resolving with its last user", async () => {
    await (await site.kube()).delete(
      Pods,
      { namespace: pair.users, name: "stream-deleted" },
      { gracePeriodSeconds: 0 },
    );
    const inspect = async () =>
      site.run("skopeo", ["inspect", "--raw", `docker://${await site.registry()}/${pair.owner}/doomed:v1`]);
    expect(await waitFor("the tag to go", async () => (await inspect()).stderr)).toContain("manifest unknown");
  });

  test("age or count as a proxy for use: a running image outlasts fifty newer ones", () =>
    expectKept("pushed-over", "it runs the image"));

  test("prune races a new reference: a write is held from its admission, before it is stored", () =>
    expectKept("admitted", `held by Deployment ${pair.users}/dormant`));

  test("prune races a new reference: a write that comes too late is told so", async () => {
    const create = [
      "create",
      "deployment",
      "late",
      "-n",
      pair.users,
      `--image=${pair.pullSpec("newer-0")}`,
      "--replicas=0",
    ];
    expect((await site.run("kubectl", create)).stderr).toMatch(/Warning: the image .* is not in the registry/);
  });
});
