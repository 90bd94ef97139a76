import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { waitFor } from "#core/support/wait";
import { HOST_NAME } from "#operations/cluster/addresses";
import { type Interceptor, MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf } from "#server/testing/test-server";
import { ImageStreamTags } from "#services/streams/schemas";
import { publish } from "#services/streams/testing/upstream";
import { NO_CLUSTER } from "../support/machine.ts";
import { sharedHostPort, shared as site } from "../support/shared.ts";
import { newProject, pushWebImage, webImage } from "../support/web-app.ts";

const OUTSIDE = `${HOST_NAME}:${sharedHostPort}`;

const requireLogin: Interceptor = ({ headers }, response) => {
  if (headers.authorization !== `Basic ${btoa("team:secret")}`)
    response.writeHead(401, { "www-authenticate": "Basic" }).end();
};

/** A project, and `oc` as someone who may edit it and nothing else. */
async function newMember() {
  const project = await newProject(site, "imports");
  const user = `${project}-member`;
  await site.oc("policy", "add-role-to-user", "edit", user, "-n", project);
  const oc = (line: string) => site.oc("--as", user, "-n", project, ...line.split(" "));
  await waitFor("the member's rights", () => oc("auth can-i create imagestreamimports"));
  return { project, user, oc };
}

describe.skipIf(NO_CLUSTER).concurrent("a project's member", () => {
  let upstream: MockRegistry;
  beforeAll(async () => {
    upstream = await MockRegistry.start(sharedHostPort);
    upstream.intercept = requireLogin;
  });
  afterAll(() => upstream.close());

  test("imports with the project's pull secrets, and runs the image once its upstream is gone", async () => {
    const { project, oc } = await newMember();
    const digest = await publish(upstream, "private/web:1", await webImage(project));
    const importImage = () =>
      oc(`import-image web:1 --from=${OUTSIDE}/private/web:1 --confirm --reference-policy=local`);
    await expect(importImage()).rejects.toThrow("Unauthorized");
    for (const [name, password] of [
      ["a-stale", "old"],
      ["b-current", "secret"],
    ]) {
      await oc(
        `create secret docker-registry ${name} --docker-server=${OUTSIDE} --docker-username=team --docker-password=${password}`,
      );
    }
    await importImage();
    const [kube, tag] = [await site.kube(), { namespace: project, name: "web:1" }];
    await waitFor("the copy", async () => !(await kube.get(ImageStreamTags, tag)).conditions);
    for (const path of upstream.content.keys()) if (path.startsWith("/v2/private/web/")) upstream.content.delete(path);

    const image = await oc("get istag/web:1 -o jsonpath={.image.dockerImageReference}");
    expect(image).toBe(`${INTERNAL_REGISTRY}/${project}/web@${digest}`);
    await oc(`run web --image=${image}`);
    await oc("wait pod/web --for=condition=Ready --timeout=120s");
    expect(await site.oc("adm", "top", "images")).toMatch(new RegExp(`${digest}\\s+${project}/web \\(1\\)`));
    await site.oc("delete", "project", project, "--wait=false");
  });

  test("cannot use another project's pull secret", async () => {
    const [owner, other] = await Promise.all([newMember(), newMember()]);
    await publish(upstream, "private/tool:1", await imageOf("tool"));
    await owner.oc(
      `create secret docker-registry pull --docker-server=${OUTSIDE} --docker-username=team --docker-password=secret`,
    );
    const line = `import-image tool:1 --from=${OUTSIDE}/private/tool:1 --confirm`;
    await owner.oc(line);
    await expect(other.oc(line)).rejects.toThrow("Unauthorized");
    await site.oc("delete", "project", owner.project, other.project, "--wait=false");
  });

  test("takes another project's image only with the right to pull it, however it is named", async () => {
    const [{ project, user, oc }, owner] = await Promise.all([newMember(), newProject(site, "owner")]);
    const digest = await pushWebImage(site, `${owner}/app:v`, owner);
    const pullSpec = `${INTERNAL_REGISTRY}/${owner}/app@${digest}`;
    await oc("create imagestream mine");
    const mapping = {
      apiVersion: "image.openshift.io/v1",
      kind: "ImageStreamMapping",
      metadata: { name: "mine" },
      tag: "mapped",
      image: { metadata: { name: digest }, dockerImageReference: pullSpec },
    };
    const ways = [
      `create istag mine:copied --from=${owner}/app:v`,
      `tag --source=docker ${pullSpec} mine:named`,
      `import-image mine:imported --from=${pullSpec}`,
      `create -f ${await site.file(`${project}-mapping.json`, JSON.stringify(mapping))}`,
    ];
    for (const way of ways) await expect(oc(way), way).rejects.toThrow("imagestreams/layers");
    await expect(oc(`get isimage/mine@${digest}`)).rejects.toThrow("not found");

    await site.oc("policy", "add-role-to-user", "system:image-puller", user, "-n", owner);
    for (const way of ways) await waitFor(way, () => oc(way), { intervalMs: 500 });
    expect(await oc("get is/mine -o jsonpath={.status.tags[*].items[0].image}")).toBe(ways.map(() => digest).join(" "));
    await site.oc("delete", "project", project, owner, "--wait=false");
  });
});
