import { describe } from "vitest";
import { conditionOf } from "#core/kinds/conditions";
import { Deployments } from "#core/kinds/kubernetes";
import { controllerOf, pathOf } from "#core/kinds/objects";
import { waitFor } from "#core/support/wait";
import { DeploymentConfigs } from "#features/apps/config/schema";
import { CONFIG_NAME } from "#features/apps/rollout/names";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { test } from "../support/project-test.ts";
import { shared } from "../support/shared.ts";
import { release, shellHook } from "../support/web-project.ts";

describe.skipIf(NO_CLUSTER).concurrent("oc on a DeploymentConfig", () => {
  test("creates, shows, scales, enters and deletes it", async ({ web, expect }) => {
    const serve = "echo listening; exec httpd -f -p 8080 -h /www";
    await web.oc("create", "deploymentconfig", "web", `--image=${web.image}`, "--", "sh", "-c", serve);
    expect(await web.rolledOut()).toBe("web-1");
    expect(await web.oc("get", "dc")).toMatch(/REVISION +DESIRED +CURRENT +TRIGGERED BY\nweb +1 +1 +1 +config$/);
    expect(await web.oc("describe", "dc/web")).toMatch(
      /Deployment #1 \(latest\):.*Status:\s+Complete.*DeploymentCreated/s,
    );
    expect(await web.oc("explain", "dc.spec.strategy.type")).toContain("Recreate");
    expect(await web.oc("rsh", "dc/web", "cat", "/www/index.html")).toBe("v1");
    expect(await web.oc("logs", "dc/web")).toBe("listening");

    await web.oc("scale", "dc/web", "--replicas=2");
    await web.awaitRevisions("web-1 Complete 2");
    expect((await web.try(["scale", "dc/web", "--current-replicas=5", "--replicas=0"])).code).toBe(1);
    await web.oc("scale", "dc/web", "--current-replicas=2", "--replicas=0");
    await web.awaitRevisions("web-1 Complete 0");

    await web.oc("delete", "dc/web");
    await web.awaitRevisions();
  });

  test("rolls it out again, lists its history, goes back and prunes", async ({ web, expect }) => {
    const releaseNow = async () => (await web.config()).spec.template.spec?.containers[0]?.env?.[0]?.value;
    await web.deploy({ replicas: 0, template: web.template(release(1)) });
    expect((await web.try(["rollout", "undo", "dc/web"])).stderr).toContain("no earlier revision");
    await web.oc("set", "env", "dc/web", "RELEASE=2");
    expect(await web.rolledOut()).toBe("web-2");
    await web.oc("rollout", "latest", "dc/web");
    expect(await web.rolledOut()).toBe("web-3");
    expect(await web.oc("rollout", "history", "dc/web")).toMatch(/2\s+Complete\s+config change\n3\s+Complete\s+manual/);

    await web.oc("rollout", "undo", "dc/web", "--to-revision=1");
    expect([await web.rolledOut(), await releaseNow()]).toEqual(["web-4", "1"]);
    await web.oc("rollback", "web");
    expect([await web.rolledOut(), await releaseNow()]).toEqual(["web-5", "2"]);
    await web.oc("rollback", "web-1");
    expect([await web.rolledOut(), await releaseNow()]).toEqual(["web-6", "1"]);

    await web.oc("patch", "dc/web", "-p", '{"spec":{"revisionHistoryLimit":2,"replicas":1}}');
    await web.awaitRevisions("web-4 Complete 0", "web-5 Complete 0", "web-6 Complete 1");
    await web.oc("adm", "prune", "deployments", "--keep-complete=1", "--keep-younger-than=0s", "--confirm");
    await web.awaitRevisions("web-5 Complete 0", "web-6 Complete 1");
  });

  test("gathers the changes made while it is paused into one rollout", async ({ web, expect }) => {
    await web.deploy();
    const image = await web.push("next", "v2");
    await web.oc("rollout", "pause", "dc/web");
    await web.oc("set", "image", "dc/web", "web=web:next", "--source=istag");
    await web.oc("set", "probe", "dc/web", "--readiness", "--get-url=http://:8080/", "--period-seconds=1");
    await web.oc("set", "volume", "dc/web", "--add", "--name=scratch", "--mount-path=/scratch");
    await web.oc("set", "resources", "dc/web", "--limits=memory=64Mi");
    await web.oc("set", "deployment-hook", "dc/web", "--pre", "--volumes=scratch", "--", "touch", "/scratch/made");
    expect((await web.try(["rollout", "status", "dc/web"])).stderr).toContain("is paused");
    await web.awaitRevisions("web-1 Complete 1");

    await web.oc("rollout", "resume", "dc/web");
    expect(await web.rolledOut()).toBe("web-2");
    const [, second] = await web.revisions();
    expect(second?.journal.story.map(({ text }) => text)).toContain("pre: Success");
    expect(second?.rc.spec?.template?.spec?.containers[0]).toMatchObject({
      image,
      readinessProbe: { httpGet: { port: 8080 } },
      volumeMounts: [{ mountPath: "/scratch" }],
      resources: { limits: { memory: "64Mi" } },
    });
  });

  test("cancels a rollout whose pod can never be scheduled, retries it, and starts the next", async ({
    web,
    expect,
  }) => {
    await web.deploy();
    await web.apply(web.manifest({ template: web.template({ resources: { requests: { cpu: "1000" } } }) }));
    await web.awaitRevisions("web-1 Complete 1", "web-2 Running 0");
    await web.oc("rollout", "cancel", "dc/web");
    await web.awaitCondition("RolloutCancelled");
    expect((await web.try(["rollout", "status", "dc/web"])).stderr).toContain("was cancelled");

    await web.oc("rollout", "retry", "dc/web");
    await web.awaitRevisions("web-1 Complete 1", "web-2 Running 0");
    expect(await web.deploy({ template: web.template(release(3)) })).toBe("web-3");
    await web.awaitRevisions("web-1 Complete 0", "web-2 Failed 0", "web-3 Complete 1");
  });

  test("is told what is wrong with a manifest", async ({ web, expect }) => {
    const complaint = async (spec: object, ...flags: string[]) =>
      (await web.try(["create", "-f", "-", ...flags], web.manifest(spec))).stderr;
    const withContainer = (fields: object) => ({ template: web.template(fields) });
    expect(await complaint(withContainer({ ports: [{ containerPort: 70_000 }] }))).toContain(
      "spec.template.spec.containers[0].ports[0].containerPort",
    );
    expect(await complaint(withContainer({ image: "" }))).toContain("spec.template.spec.containers[0].image: Required");
    expect(await complaint(withContainer({ args: "one" }))).toContain("cannot unmarshal string");
    expect(await complaint(withContainer({ imagee: "x", stdin: false }), "--validate=strict")).toMatch(
      /error: unknown field "spec.template.spec.containers\[0\].imagee"\n/,
    );
    expect(await complaint({ strategy: { type: "Custom" } })).toContain("customParams.image: is required");
    const resources = { requests: { cpu: "2" }, limits: { cpu: "1" } };
    expect(await complaint({ strategy: { resources } })).toContain("spec.strategy.resources.requests: Invalid value");
    expect(await complaint({ triggers: [{ type: "Nightly" }] }, "--dry-run=server")).toMatch(/^Warning: .*"Nightly"/);
    expect(await complaint({}, "--dry-run=server")).toBe("");
    expect(await web.oc("get", "dc", "-o", "name")).toBe("");
  });

  test("recreates it over the revisions that it left behind, and then nothing is written", async ({ web, expect }) => {
    const instantiate = pathOf(DeploymentConfigs, { namespace: web.name, name: "web" }, "instantiate");
    const versions = async () =>
      [await web.config(), ...(await web.revisions()).map(({ rc }) => rc)].map((one) => one.metadata?.resourceVersion);
    await web.deploy();
    await web.deploy({ template: web.template(release(2)) });
    await web.oc("delete", "dc/web", "--cascade=orphan");
    expect(await web.deploy({ template: web.template(release(2)) })).toBe("web-2");

    const before = await versions();
    expect(await web.kube.request("POST", instantiate, { body: { name: "web", latest: true } })).toBe("");
    await web.oc("annotate", "pods", "--all", "nudge=controller");
    await web.deploy({ template: web.template(release(2)) });
    expect(await versions()).toEqual(before);
  });

  test("sees its first revision announced, at generation 1, and lets it go when its label changes", async ({
    web,
    expect,
  }) => {
    const { resourceVersion } = (await web.kube.list(DeploymentConfigs, { namespace: web.name })).metadata;
    await web.deploy({ replicas: 0 });
    const reasons = new Set<string>();
    for await (const { object } of web.kube.watch(DeploymentConfigs, { namespace: web.name, resourceVersion })) {
      expect(object.metadata.generation).toBe(1);
      reasons.add(conditionOf(object, "Progressing")?.reason);
      if (reasons.has("NewReplicationControllerAvailable")) break;
    }
    expect(reasons).toContain("NewReplicationControllerCreated");

    const owners = async () => (await web.revisions()).map(({ rc }) => controllerOf(rc)?.name);
    await web.oc("label", "rc/web-1", "--overwrite", `${CONFIG_NAME}=detached`);
    await eventually(owners).toEqual([undefined]);
    await web.oc("label", "rc/web-1", "--overwrite", `${CONFIG_NAME}=web`);
    await eventually(owners).toEqual(["web"]);
  });

  test.for([61, 253])("takes one with a name of %i characters to revision 10", async (length, { web, expect }) => {
    const name = "w".repeat(length);
    const strategy = { rollingParams: { pre: shellHook("true") } };
    const template = web.template({ command: ["sh", "-c", "echo listening; exec sleep 999"] });
    await web.apply({ ...web.manifest({ template, strategy, triggers: [] }), metadata: { name } });
    await web.oc("patch", `dc/${name}`, "--subresource=status", "-p", '{"status":{"latestVersion":10}}');
    await eventually(async () => (await web.revisions()).map(({ phase }) => phase)).toEqual(["Complete"]);
    expect(await web.oc("rollout", "status", `dc/${name}`)).toContain('-10" successfully rolled out');
    expect(await web.oc("logs", `dc/${name}`)).toBe("listening");
  });

  test("berth migrate prints a Deployment that takes over from it", async ({ web, expect }) => {
    const imageChangeParams = { automatic: true, containerNames: ["web"], from: { name: "web:latest" } };
    await web.deploy({
      template: web.template({ env: [{ name: "DEBUG", value: "yes" }] }),
      triggers: [{ type: "ConfigChange" }, { type: "ImageChange", imageChangeParams }],
      strategy: { rollingParams: { post: shellHook("true") } },
    });
    const { stdout, stderr } = await shared.run("berth", ["migrate", "dc/web", "-n", web.name]);
    expect(stderr).toMatch(/^no equivalent for spec.strategy.rollingParams.post: [^\n]+\n$/);
    await shared.must("oc", ["apply", "--validate=strict", "-f", "-"], { input: stdout });
    await web.oc("rollout", "status", "deployment/web");

    const next = await web.push("latest", "v2");
    const image = async () =>
      (await web.kube.get(Deployments, { namespace: web.name, name: "web" })).spec.template.spec.containers[0].image;
    await waitFor("the Deployment to follow the tag", async () => (await image()) === next);
    expect((await shared.run("berth", ["migrate", "web"])).code).toBe(2);
    expect((await shared.run("berth", ["migrate", "dc/absent"])).stderr).toContain('"absent" not found');
  });
});
