import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseManifest } from "#core/images/manifest";
import { NO_CLUSTER } from "../support/machine.ts";
import { saveLayout } from "../support/oci-layout.ts";
import { shared as site } from "../support/shared.ts";
import { awaitAnswer, WEB_PORT, webImage } from "../support/web-app.ts";

const ENVIRONMENTS = ["dev", "test", "prod"];

const application = (environment) => `
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: app}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - {name: web, image: " ", readinessProbe: {httpGet: {port: ${WEB_PORT}}, periodSeconds: 1}}
  triggers:
    - type: ConfigChange
    - type: ImageChange
      imageChangeParams:
        automatic: true
        containerNames: [web]
        from: {kind: ImageStreamTag, namespace: tools, name: "app:${environment}"}
---
apiVersion: v1
kind: Service
metadata: {name: app}
spec: {selector: {app: app}, ports: [{port: ${WEB_PORT}}]}
`;

async function push(version) {
  const image = await webImage(`version ${version}`);
  const layout = await saveLayout(image, join(site.scratch, `app-${version}`));
  await site.skopeo("copy", "--preserve-digests", layout, `docker://${await site.registry()}/tools/app:latest`);
  return { digest: image.digest, ownLayer: parseManifest(image.manifest).layers.at(-1).digest };
}

async function expectAnswer(project, version) {
  const address = await site.oc("get", "-n", project, "service/app", "-o", "jsonpath={.spec.clusterIP}");
  await awaitAnswer(site, `http://${address}:${WEB_PORT}/`, `version ${version}`);
}

async function promote(from, project, version) {
  await site.oc("tag", "-n", "tools", `app:${from}`, `app:${project}`);
  await expectAnswer(project, version);
  expect(await site.oc("rollout", "status", "-n", project, "dc/app")).toContain("successfully rolled out");
}

/** Pulls with the very credentials that the project's pods use. */
async function pullAs(project) {
  const name = await site.oc("get", "-n", project, "sa/default", "-o", "jsonpath={.imagePullSecrets[0].name}");
  const config = await site.oc("extract", "-n", project, `secret/${name}`, "--to=-");
  const env = { REGISTRY_AUTH_FILE: await site.file(`${project}-auth.json`, `{"auths": ${config}}`) };
  return site.run("skopeo", ["inspect", "--raw", `docker://${await site.registry()}/tools/app:latest`], { env });
}

async function isOnDisk({ ownLayer }) {
  const files = await readdir(site.data.path("store", "blobs"), { recursive: true });
  return files.some((file) => file.endsWith(ownLayer.slice("sha256:".length)));
}

const prune = async (...args) =>
  JSON.parse(await site.berth("prune", ...args, "-n", "tools", "--keep-younger-than=0s", "--confirm", "-o", "json"));

describe.skipIf(NO_CLUSTER)("pruned-in-use", () => {
  test("the image that prod runs loses its tags, survives a prune, and starts on a new node", async () => {
    for (const project of ["tools", ...ENVIRONMENTS]) await site.oc("new-project", project, "--skip-config-write");
    onTestFinished(async () => void (await site.oc("delete", "project", ...ENVIRONMENTS, "--wait=false")));

    const first = await push(1);
    expect(await site.oc("get", "-n", "tools", "is", "-o", "name")).toBe("imagestream.image.openshift.io/app");
    for (const project of ENVIRONMENTS) {
      expect(await pullAs(project)).toMatchObject({ code: 1, stderr: expect.stringContaining("access denied") });
      await site.oc(
        "policy",
        "add-role-to-group",
        "system:image-puller",
        `system:serviceaccounts:${project}`,
        "-n",
        "tools",
      );
      expect(await pullAs(project)).toMatchObject({ code: 0 });
      await site.oc("apply", "-n", project, "-f", await site.file("app.yaml", application(project)));
    }
    await promote("latest", "dev", 1);
    await promote("dev", "test", 1);
    await promote("test", "prod", 1);

    const unused = [await push(2), await push(3)];
    const newest = await push(4);
    await promote("latest", "dev", 4);
    await site.oc("tag", "-n", "tools", "-d", "app:test", "app:prod");

    const { pruned, kept } = await prune("images", "--keep-tag-revisions=0");
    const digests = (images) => images.map(({ digest }) => digest).sort();
    expect(digests(pruned)).toEqual(digests(unused));
    expect(digests(kept)).toEqual(digests([first, newest]));
    const { holds } = JSON.parse(await site.berth("holds", `tools/app@${first.digest}`, "-o", "json"));
    const inProd = holds.filter(({ holder }) => holder.namespace === "prod").map(({ holder }) => holder.kind);
    expect(inProd).toEqual(expect.arrayContaining(["DeploymentConfig", "Pod", "ReplicationController"]));
    expect(kept.find(({ digest }) => digest === first.digest).reasons.join()).toContain("DeploymentConfig prod/app");

    expect(await isOnDisk(unused[0])).toBe(true);
    expect(digests((await prune("trash")).pruned)).toEqual(digests(unused));
    expect(await Promise.all([...unused, first].map(isOnDisk))).toEqual([false, false, true]);
    const lost = await site.run("skopeo", [
      "inspect",
      "--raw",
      `docker://${await site.registry()}/tools/app@${unused[0].digest}`,
    ]);
    expect(lost.stderr).toContain("manifest unknown");

    const node = await site.berth("node", "add");
    onTestFinished(async () => {
      await site.oc("adm", "uncordon", "node1");
      await site.berth("node", "remove", node);
    });
    await site.oc("adm", "cordon", "node1");
    await site.oc("delete", "pod", "-n", "prod", "-l", "app=app");
    await expectAnswer("prod", 1);
    expect(await site.oc("get", "pod", "-n", "prod", "-o", "jsonpath={.items[*].spec.nodeName}")).toBe(node);
  });
});
