import { readdir, readFile } from "node:fs/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { Secrets } from "#core/kinds/kubernetes";
import { Projects } from "#features/projects/schemas";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { uniqueName } from "../support/site.ts";
import { logIn, PASSWORD, signIn } from "../support/user.ts";
import { runWebPod } from "../support/web-app.ts";

const linesOf = (text: string) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

function summaryOf({ user, verb, objectRef: { resource, subresource, name } = {}, responseStatus }): string {
  return [user.username, verb, resource, subresource, name, responseStatus.code].filter(Boolean).join(" ");
}

describe.skipIf(NO_CLUSTER)("the audit log of the local cluster", () => {
  const hush = uniqueName("hush");
  let [project, admin, alice] = [];
  beforeAll(async () => {
    [{ project }, admin, alice] = await Promise.all([runWebPod(site, "web"), site.kube(), logIn(site, "alice")]);
    await site.oc("policy", "add-role-to-user", "admin", alice.name, "-n", project);
    return () => admin.delete(Projects, { name: project });
  });

  const events = async (...flags) => linesOf(await site.berth("audit", "-n", project, "-o", "json", ...flags));
  const summary = async (...flags) => (await events(...flags)).map(summaryOf);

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

  test("has a sign-in, and what went through the front door, once and under the real user's name", async () => {
    const bob = await signIn(site, "bob");
    await site.oc("policy", "add-role-to-user", "cluster-admin", bob.name, "-n", project);
    const oc = (...args: string[]) => bob.oc("-n", project, ...args);
    await oc("create", "secret", "generic", "door", `--from-literal=password=${hush}`);
    await oc("exec", "web", "--", "echo", hush);
    await oc("create", "rolebinding", "door", "--clusterrole=view", "--user=carol");
    await bob.tryOc("get", "secret", "door", "-n", project, `--as=system:serviceaccount:${project}:default`);
    await expect(
      bob.kube.request("GET", `/api/v1/namespaces/${project}/secrets`, { headers: { "impersonate-user": "admin" } }),
    ).rejects.toThrow("impersonate");
    await bob.oc("logout");

    const ofBob = async () => linesOf(await site.berth("audit", "--user", bob.name, "-o", "json"));
    await eventually(async () => (await ofBob()).map(summaryOf)).toEqual([
      `${bob.name} login 200`,
      `${bob.name} create secrets door 201`,
      `${bob.name} get pods exec web 101`,
      `${bob.name} create rolebindings door 201`,
      `${bob.name} get secrets door 403`,
      `${bob.name} list secrets 403`,
      `${bob.name} delete oauthaccesstokens [redacted] 200`,
    ]);
    const all = await ofBob();
    expect(all.flatMap(({ impersonatedUser }) => impersonatedUser?.username ?? [])).toEqual([
      `system:serviceaccount:${project}:default`,
    ]);
    for (const secret of [hush, PASSWORD, bob.token]) expect(JSON.stringify(all)).not.toContain(secret);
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
