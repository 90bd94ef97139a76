import type { Deployment } from "kubernetes-types/apps/v1.js";
import type { PodSpec } from "kubernetes-types/core/v1.js";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ConfigMaps, Pods, Secrets } from "#core/kinds/kubernetes";
import { ORIGINAL_IMAGES } from "#features/admission/names/pod-names";
import { SearchedRegistry } from "#features/admission/names/testing/searched-registry";
import { Builds } from "#features/builds/schema";
import { SCC_ANNOTATION } from "#features/security/schema";
import { HOST_NAME } from "#operations/cluster/addresses";
import { publish } from "#services/streams/testing/upstream";
import { eventually } from "../../support/eventually.ts";
import { NO_CLUSTER } from "../../support/machine.ts";
import { ProjectAdmin } from "../../support/project-admin.ts";
import { Site } from "../../support/site.ts";
import { webImage } from "../../support/web-app.ts";

const NODES = ["node1", "node2"];
const TAGS = ["latest", "v3.9.31"];

function specOf(tag: string, nodeName?: string): PodSpec {
  const script = "cat /www/index.html /config/text /secret/text; echo; exec sleep 600";
  const volumeMounts = ["config", "secret"].map((name) => ({ name, mountPath: `/${name}` }));
  return {
    nodeName,
    terminationGracePeriodSeconds: 0,
    containers: [
      {
        name: "heapster",
        image: `team/heapster:${tag}`,
        imagePullPolicy: "IfNotPresent",
        args: ["sh", "-c", script],
        volumeMounts,
      },
    ],
    volumes: [
      { name: "config", configMap: { name: "heapster" } },
      { name: "secret", secret: { secretName: "heapster", defaultMode: 0o440 } },
    ],
  };
}

const podOf = (name: string, tag: string, node?: string) => ({
  apiVersion: "v1" as const,
  kind: "Pod" as const,
  metadata: { name },
  spec: specOf(tag, node),
});

function deploymentOf(tag: string): Deployment {
  const labels = { app: "heapster" };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: specOf(tag) } };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "heapster" }, spec };
}

// On OpenShift 3.9, team/heapster:v3.9.31 went to docker.io while team/heapster:latest went to the site's registry.
describe.skipIf(NO_CLUSTER)("short-name", () => {
  let site: Site;
  let first: SearchedRegistry;
  let impostor: SearchedRegistry;
  let team: ProjectAdmin;
  let owner: string;
  const logOf = async (what: string) => (await team.run("oc", "logs", what)).stdout.trim();

  beforeAll(async () => {
    [site, first, impostor] = await Promise.all([Site.create(), SearchedRegistry.start(), SearchedRegistry.start()]);
    for (const tag of TAGS) await publish(first.mock, `team/heapster:${tag}`, await webImage(`real ${tag}`));
    const fake = await webImage("impostor");
    for (const tag of [...TAGS, "v9"]) await publish(impostor.mock, `team/heapster:${tag}`, fake);
    impostor.requests.length = 0;

    const ports = [first, impostor].map(({ mock }) => String(mock.port));
    const search = ports.map((port) => `${HOST_NAME}:${port}`);
    const registries = Object.fromEntries(search.map((host) => [host, { insecure: true }]));
    const config = { registries, shortNames: { search }, images: { missing: "refuse" } };
    const flags = [`--config=${await site.file("berth.yaml", JSON.stringify(config))}`, `--nodes=${NODES.length}`];
    await site.berth("up", "--isolated", ...flags, ...ports.map((port) => `--host-port=${port}`));
    owner = `${search[0]}/team/heapster`;

    team = await ProjectAdmin.create(site, "metrics", () => undefined);
    const [kube, metadata] = [await site.kube(), { namespace: team.project, name: "heapster" }];
    await kube.create(ConfigMaps, { metadata, data: { text: ", configured" } });
    await kube.create(Secrets, { metadata, stringData: { text: ", trusted" } });
  });

  afterAll(() => Promise.all([site.destroy(), first.mock.close(), impostor.mock.close()]));

  test("both tags run from the first registry on every node, under restricted-v2", async () => {
    const runs = NODES.flatMap((node) =>
      TAGS.map(async (tag) => {
        const name = `${node}-${tag}`;
        const { metadata, spec } = await team.create(podOf(name, tag, node));
        expect(spec.containers[0]?.image).toBe(`${owner}:${tag}`);
        expect(metadata).toMatchObject({
          annotations: { [SCC_ANNOTATION]: "restricted-v2", [ORIGINAL_IMAGES]: `{"heapster":"team/heapster:${tag}"}` },
        });
        await eventually(() => logOf(name)).toBe(`real ${tag}, configured, trusted`);
      }),
    );
    await Promise.all(runs);
  });

  test("v9 does not run, and the message lists the real tags", async () => {
    const message = `${owner} has no tag v9. The nearest tags are: v3.9.31, latest`;
    expect(await team.refusalToCreate(podOf("v9", "v9"))).toContain(message);
    expect(await team.refusalToCreate(deploymentOf("v9"))).toContain(message);

    const { code, stdout } = await site.run("berth", ["resolve", "team/heapster:v9", "-n", team.project]);
    expect(code).toBe(1);
    expect(stdout).toMatch(/^stream .*\nalias .*\nremembered .*has no tag v9/m);
  });

  test("a build takes every image from the first registry too, and fails where that lacks the tag", async () => {
    const build = async (name: string, ...lines: string[]) => {
      const spec = { source: { dockerfile: lines.join("\n") }, strategy: { dockerStrategy: {} } };
      const key = { namespace: team.project, name };
      const kube = await site.kube();
      await kube.create(Builds, { metadata: key, spec });
      await eventually(async () => (await kube.get(Builds, key)).status?.completionTimestamp).toBeDefined();
      return logOf(`build/${name}`);
    };
    const [good, bad] = await Promise.all([
      build(
        "good",
        "ARG TAG=v3.9.31",
        "FROM --platform=$BUILDPLATFORM team/heapster:$TAG",
        "COPY --from=team/heapster /www/index.html /copied",
        "RUN --mount=from=team/heapster:latest,dst=/m echo saw $(cat /www/index.html), $(cat /copied), $(cat /m/www/*)",
      ),
      build("bad", "FROM scratch", "COPY --from=team/heapster:v9 /www /www"),
    ]);
    expect(good).toContain("saw real v3.9.31, real latest, real latest");
    expect(bad).toMatch(/Failed, PullBuilderImageFailed.*has no tag v9/);
    expect(impostor.requests).toEqual([]);
  });

  test("with the first registry down, a pod is replaced, and nothing comes from the second", async () => {
    const newcomer = await ProjectAdmin.create(site, "newcomer", () => undefined);
    await team.create(deploymentOf("v3.9.31"));
    await team.oc("rollout", "status", "deployment/heapster", "--timeout=120s");
    first.fault = "a dropped connection";

    // The server remembers the owner in its store, not just in memory.
    const pid = await site.pidOf("berth");
    process.kill(pid, "SIGKILL");
    await eventually(async () => (await newcomer.apply(podOf("new", "latest"))).stderr).toContain(
      `cannot tell whether ${owner} has it`,
    );
    await team.oc("delete", "pod", "-l", "app=heapster");
    await eventually(() => logOf("deployment/heapster")).toBe("real v3.9.31, configured, trusted");

    expect((await (await site.kube()).list(Pods, { namespace: newcomer.project })).items).toEqual([]);
    expect(impostor.requests).toEqual([]);
  });
});
