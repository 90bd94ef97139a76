// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are OpenShift's references, not JavaScript's.

import { writeFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { Deployments } from "#core/kinds/kubernetes";
import { DeploymentConfigs } from "#features/apps/config/schema";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { newProject, pushWebImage } from "../support/web-app.ts";

/** As OpenShift 3 wrote it. */
const TEMPLATE = [
  "apiVersion: v1",
  "kind: Template",
  "metadata: {name: shop, annotations: {description: A shop}}",
  "labels: {app: '${NAME}'}",
  "message: The password is ${PASSWORD}",
  "parameters:",
  "  - {name: NAME, required: true}",
  "  - {name: REPLICAS, value: '1'}",
  "  - {name: PASSWORD, generate: expression, from: '[a-z_]{12}'}",
  "objects:",
  "  - apiVersion: v1",
  "    kind: DeploymentConfig",
  "    metadata: {name: '${NAME}'}",
  "    spec:",
  "      replicas: ${{REPLICAS}}",
  "      triggers:",
  "        - type: ImageChange",
  "          imageChangeParams: {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: 'web:latest'}}",
  "      template:",
  "        metadata: {labels: {app: '${NAME}'}}",
  "        spec:",
  "          containers: [{name: web, image: ' ', env: [{name: PASSWORD, value: '${PASSWORD}'}]}]",
  "          tolerations: [{key: any, operator: Exists, effect: NoExecute, tolerationSeconds: 9007199254740993}]",
].join("\r\n");

describe.skipIf(NO_CLUSTER)("templates", () => {
  test("an old template is migrated, stored, processed, and made into a running application, as is a stream", async () => {
    const project = await newProject(site, "templates");
    const oc = (...args) => site.oc("-n", project, ...args);
    await pushWebImage(site, `${project}/web`, "from a template");
    const file = await site.file("old-template.yaml", "");
    await writeFile(file, `\uFEFF${TEMPLATE}`, "utf16le");
    await site.must("oc", ["create", "-n", project, "-f", "-"], { input: await site.berth("migrate", file) });
    expect(await oc("get", "templates")).toMatch(/shop +A shop +3 \(1 blank\) +1/);

    expect((await site.run("oc", ["process", "-n", project, "shop"])).stderr).toContain("parameter NAME is required");
    const { items } = JSON.parse(await oc("process", "shop", "NAME=two", "REPLICAS=2"));
    expect(items).toMatchObject([{ metadata: { name: "two", labels: { app: "two" } }, spec: { replicas: 2 } }]);

    const [, password] =
      /The password is (\w{12})/.exec(await oc("new-app", "--template=shop", "-p", "NAME=shop")) ?? [];
    await oc("new-app", "--image-stream=web", "--name=plain");
    const kube = await site.kube();
    for (const [type, name] of [
      [DeploymentConfigs, "shop"],
      [Deployments, "plain"],
    ]) {
      await eventually(async () => (await kube.get(type, { namespace: project, name })).status.readyReplicas).toBe(1);
    }
    expect(await oc("rsh", "dc/shop", "sh", "-c", "echo $PASSWORD")).toBe(password);
    const seconds = '.tolerations[?(@.key=="any")].tolerationSeconds';
    expect(await oc("get", "pods", "-l", "deploymentconfig=shop", "-o", `jsonpath={.items[0].spec${seconds}}`)).toBe(
      "9007199254740993",
    );
    for (const kept of [
      await oc("get", "rc/shop-1", "-o", "json"),
      await site.berth("migrate", "dc/shop", "-n", project),
    ]) {
      expect(new Set(kept.match(/9007199254\d+/g))).toEqual(new Set(["9007199254740993"]));
    }
    await site.oc("delete", "project", project, "--wait=false");
  });
});
