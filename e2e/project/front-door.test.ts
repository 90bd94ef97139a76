import { spawn } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, describe, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { ClusterRoles, ConfigMaps } from "#core/kinds/kubernetes";
import { keyOf, pathOf } from "#core/kinds/objects";
import { linesOf } from "#core/support/lines";
import { Projects } from "#features/projects/schemas";
import { grant, removeUser } from "#features/users/client";
import { NO_CLUSTER } from "../support/machine.ts";
import { NO_REGISTRY_CLIENTS, programPath } from "../support/programs.ts";
import { shared as site } from "../support/shared.ts";
import { type LoggedInUser, signIn } from "../support/user.ts";
import { newProject, pushWebImage, WEB_PORT } from "../support/web-app.ts";

describe.skipIf(NO_CLUSTER).concurrent("after oc login at Berth's own address", () => {
  let [editor, stranger]: LoggedInUser[] = [];
  let project: string;
  beforeAll(async () => {
    const admin = await site.kube();
    [editor, stranger, project] = await Promise.all([
      signIn(site, "editor"),
      signIn(site, "stranger"),
      newProject(site, "door"),
    ]);
    await grant(admin, { kind: "User", name: editor.name, role: "edit", project });
    await Promise.all([editor.oc("project", project), pushWebImage(site, `${project}/web`, "hello")]);
    await editor.oc("run", "web", `--image=${INTERNAL_REGISTRY}/${project}/web:latest`);
    await editor.oc("wait", "pod/web", "--for=condition=Ready", "--timeout=150s");
    return async () => {
      await admin.delete(Projects, { name: project });
      for (const { name } of [editor, stranger]) await removeUser(admin, name);
    };
  });

  /** The lines of an `oc` of the editor's that runs until the test ends. */
  async function start({ onTestFinished }, ...args: string[]): Promise<() => Promise<string>> {
    const child = spawn(await programPath("oc"), args, { env: { KUBECONFIG: editor.kubeconfig, HOME: site.scratch } });
    onTestFinished(() => void child.kill());
    const lines = linesOf(child.stdout)[Symbol.asyncIterator]();
    return async () => (await lines.next()).value;
  }

  test("discovery has Kubernetes' kinds and Berth's, and the console is found", async ({ expect }) => {
    expect(await editor.oc("get", "pods,imagestreams", "-o", "name")).toBe(
      "pod/web\nimagestream.image.openshift.io/web",
    );
    expect(await editor.oc("explain", "route.spec.host")).toContain("host <string>");
    expect(await editor.oc("whoami", "--show-console")).toBe(`${(await site.access()).url}/console/`);
  });

  test.for(["true", "false"])("exec works, with WebSockets %s, and not for a stranger", async (sockets, { expect }) => {
    const exec = ({ kubeconfig }: LoggedInUser, input: string) => {
      const env = { KUBECONFIG: kubeconfig, KUBECTL_REMOTE_COMMAND_WEBSOCKETS: sockets };
      return site.run("oc", ["exec", "-i", "-n", project, "web", "--", "sh", "-c", "wc -c; exit 3"], { env, input });
    };
    expect(await exec(editor, "x".repeat(3_000_000))).toMatchObject({ code: 3, stdout: "3000000\n" });
    expect((await exec(stranger, "")).stderr).toContain("Forbidden");
  });

  test("port-forward works", async (context) => {
    const nextLine = await start(context, "port-forward", "--address=127.0.0.1", "pod/web", `:${WEB_PORT}`);
    const [address] = /127.0.0.1:\d+/.exec(await nextLine()) ?? [];
    context.expect(await (await fetch(`http://${address}/`)).text()).toBe("hello");
  });

  test("a log is followed, and a watch tells of a change as it comes", async (context) => {
    const nextLine = await start(context, "logs", "-f", "web");
    await editor.oc("exec", "web", "--", "sh", "-c", "echo written >/proc/1/fd/1");
    context.expect(await nextLine()).toBe("written");

    const query = { watch: true, resourceVersion: "0", fieldSelector: "metadata.name=watched" };
    const events = await editor.kube.stream(pathOf(ConfigMaps, { namespace: project }), { query });
    const created = await editor.kube.create(ConfigMaps, { metadata: { namespace: project, name: "watched" } });
    for await (const event of events) return context.expect(event).toContain(keyOf(created).name);
    context.expect.unreachable();
  });

  test.skipIf(NO_REGISTRY_CLIENTS)("Helm installs a chart of both kinds", async ({ expect }) => {
    await mkdir(join(site.scratch, project, "templates"), { recursive: true });
    await site.file(`${project}/Chart.yaml`, "{apiVersion: v2, name: chart, version: 1.0.0}");
    await site.file(`${project}/templates/a.yaml`, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: charted}");
    await site.file(
      `${project}/templates/b.yaml`,
      "apiVersion: template.openshift.io/v1\nkind: Template\nmetadata: {name: charted}\nobjects: []",
    );
    const env = { KUBECONFIG: editor.kubeconfig, HOME: site.scratch };
    await site.must("helm", ["install", "one", join(site.scratch, project), "--wait"], { env });
    expect((await editor.oc("get", "cm/charted", "template/charted", "-o", "name")).split("\n")).toHaveLength(2);
  });

  test("can-i tells the truth, also about projects", async ({ expect }) => {
    const answers = (user: LoggedInUser) =>
      Promise.all(
        [`get project/${project}`, "delete projects", "list projects", "create pods"].map(async (question) =>
          (await user.tryOc("auth", "can-i", "-n", project, ...question.split(" "))).stdout.trim(),
        ),
      );
    expect(await answers(editor)).toEqual(["yes", "no", "yes", "yes"]);
    expect(await answers(stranger)).toEqual(["no", "no", "yes", "no"]);
  });

  test("only a caller who may impersonate acts as another, with Berth's token or the cluster's", async ({ expect }) => {
    const account = await site.oc("create", "token", "default", "-n", project);
    const [{ token: admin }, deputy] = await Promise.all([site.access(), signIn(site, "deputy")]);
    const rules = [{ verbs: ["impersonate"], apiGroups: [""], resources: ["users"], resourceNames: [editor.name] }];
    await (await site.kube()).create(ClusterRoles, { metadata: { name: deputy.name }, rules });
    await site.oc("create", "clusterrolebinding", deputy.name, `--clusterrole=${deputy.name}`, `--user=${deputy.name}`);
    for (const kind of ["pods", "imagestreams"]) {
      const get = async (token: string, ...flags: string[]) =>
        (await stranger.tryOc("get", kind, "-n", project, `--token=${token}`, ...flags)).code;
      const asEditor = [deputy.token, admin, stranger.token, account].map((token) => get(token, `--as=${editor.name}`));
      expect(await Promise.all(asEditor)).toEqual([0, 0, 1, 1]);
      const refused = [
        get(deputy.token, `--as=${editor.name}`, "--as-group=system:masters"),
        get(admin, `--as=${stranger.name}`),
      ];
      expect(await Promise.all(refused)).toEqual([1, 1]);
    }

    await deputy.oc("logout");
    await expect(deputy.kube.request("GET", "/api")).rejects.toMatchObject({ reason: "Unauthorized" });
    await site.oc("delete", "clusterrole,clusterrolebinding", deputy.name);
  });
});
