import { readdir, readFile } from "node:fs/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { Secrets } from "#core/kinds/kubernetes";
import { Projects } from "#features/projects/schemas";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { uniqueName } from "../support/site.ts";
import { logIn } from "../support/user.ts";
import { runWebPod } from "../support/web-app.ts";

describe.skipIf(NO_CLUSTER)("the audit log of the local cluster", () => {
  const hush = uniqueName("hush");
  let [project, admin, alice] = [];
  beforeAll(async () => {
    [{ project }, admin, alice] = await Promise.all([runWebPod(site, "web"), site.kube(), logIn(site, "alice")]);
    await site.oc("policy", "add-role-to-user", "admin", alice.name, "-n", project);
    return () => admin.delete(Projects, { name: project });
  });

  async function events(...flags: string[]) {
    const lines = await site.berth("audit", "-n", project, "-o", "json", ...flags);
    return lines
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
  async function summary(...flags: string[]): Promise<string[]> {
    return (await events(...flags)).map(({ user, verb, objectRef: { resource, subresource, name }, responseStatus }) =>
      [user.username, verb, resource, subresource, name, responseStatus.code].filter(Boolean).join(" "),
    );
  }

  test("has each action at either address once, under the real user's name, with no secret", async () => {
    const oc = (...args: string[]) => alice.oc("-n", project, ...args);
    const { url } = await site.access();
    const atBerth = [`--server=${url}`, `--certificate-authority=${site.caFile}`];
    await oc("create", "secret", "generic", "db", `--from-literal=password=${hush}`);
    await oc("get", "secret", "db");
    // The pod is the administrator's, with more rights than hers.
    await expect(oc("exec", "web", "--", "echo", hush)).rejects.toThrow("Forbidden");
    await site.oc("exec", "-n", project, "web", "--", "echo", hush);
    await oc("create", "imagestream", "one");
    await oc("create", "imagestream", "two", ...atBerth);
    await site.oc("delete", "is", "one", "-n", project, "--wait=false", `--as=${alice.name}`);
    const binding = { metadata: { name: "viewers" }, roleRef: { name: "view" }, userNames: ["bob"] };
    await alice.kube.request("POST", `/apis/authorization.openshift.io/v1/namespaces/${project}/rolebindings`, {
      body: binding,
    });
    const hook = `/apis/build.openshift.io/v1/namespaces/${project}/buildconfigs/app/webhooks/${hush}/generic`;
    const body = await site.file("hook.json", "{}");
    for (const address of [[], atBerth]) await alice.tryOc("create", "--raw", hook, "-f", body, ...address);

    await eventually(() => summary("--user", alice.name)).toEqual([
      `${alice.name} create secrets db 201`,
      `${alice.name} get secrets db 200`,
      // oc tries a WebSocket, and then SPDY.
      `${alice.name} get pods exec web 403`,
      `${alice.name} create pods exec web 403`,
      `${alice.name} create imagestreams one 201`,
      `${alice.name} create imagestreams two 201`,
      "admin delete imagestreams one 200",
      `${alice.name} create rolebindings viewers 201`,
      ...Array(2).fill(`${alice.name} create buildconfigs webhooks app 401`),
    ]);
    expect(await summary("--user", "admin", "--resource", "pods/exec")).toEqual(["admin get pods exec web 101"]);
    // The controllers and the node have worked in this project too.
    const all = await events();
    expect(new Set(all.map(({ user }) => user.username))).toEqual(new Set(["admin", alice.name]));
    expect(JSON.stringify(all)).not.toContain(hush);
    for (const file of await readdir(site.data.path("logs")))
      if (/^(audit|kube-apiserver)/.test(file))
        expect(await readFile(site.data.path("logs", file), "utf8")).not.toContain(hush);
    expect(await site.berth("audit", "--user", alice.name)).toMatch(/admin as alice\S+ +delete +imagestreams/);
    expect((await alice.berth("audit")).stderr).toContain("forbidden");
  });

  test("has what was done while Berth was down", async () => {
    const pid = await site.pidOf("berth");
    process.kill(pid, "SIGSTOP");
    await admin.find(Secrets, { namespace: project, name: "unseen" }).finally(() => process.kill(pid, "SIGKILL"));
    await site.nextPidOf("berth", pid);
    await site.awaitHealthy();
    const reads = await summary("--resource", "secrets", "--verb", "get");
    expect(reads.filter((line) => line.includes("unseen"))).toEqual(["admin get secrets unseen 404"]);
    expect(new Set(reads).size).toBe(reads.length);
  });
});
