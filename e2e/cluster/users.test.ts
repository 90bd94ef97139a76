import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { ClusterRoleBindings, RoleBindings, ServiceAccounts } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { KubeClient } from "#core/kube/client";
import { Projects } from "#features/projects/schemas";
import { addUser, grant, removeUser, revoke } from "#features/users/client";
import { Users } from "#features/users/schemas";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import { RegistryClient } from "#runtime/registry-client/client";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { uniqueName } from "../support/site.ts";
import { type LoggedInUser, logIn } from "../support/user.ts";
import { pushWebImage } from "../support/web-app.ts";

const LONG_WAIT = { timeout: 60_000, interval: 250 };

describe.skipIf(NO_CLUSTER)("users of the local cluster", () => {
  const project = uniqueName("team");
  let owner: LoggedInUser;
  let admin: KubeClient;
  beforeAll(async () => {
    [owner, admin] = await Promise.all([logIn(site, "owner"), site.kube()]);
    await owner.oc("new-project", project);
    await pushWebImage(site, `${project}/web`, "web");
    return () => admin.delete(Projects, { name: project });
  });

  async function clientWith(credentials: { token?: string; cert?: string; key?: string }): Promise<KubeClient> {
    const { apiServer, apiCa } = await site.access();
    return new KubeClient({ server: apiServer, ca: apiCa, ...credentials });
  }
  async function newUser(prefix: string) {
    const name = uniqueName(prefix);
    const { token } = await addUser(admin, name);
    return { name, token, kube: await clientWith({ token }) };
  }
  /** Someone whom the cluster knows by a certificate, and Berth does not. */
  async function certified(commonName: string): Promise<KubeClient> {
    const authority = await ensureAuthority(site.data.path("cluster", "pki", "ca"), "");
    return clientWith(
      await ensureCertificate(join(site.scratch, uniqueName("client")), authority, { commonName, usages: ["client"] }),
    );
  }
  async function mayPull(token: string): Promise<boolean> {
    const registry = new RegistryClient(await site.registry(), { ca: await readFile(site.caFile, "utf8"), token });
    const listing = registry.listTags(`${project}/web`).finally(() => registry.close());
    return listing.then(Boolean, () => false);
  }
  const projectsOf = async (kube: KubeClient) => (await kube.list(Projects)).items.map((one) => keyOf(one).name);
  const inProject = (name: string) => ({ kind: "User", name, role: "view", project }) as const;

  describe.concurrent("at work", () => {
    test("a requester is the admin of a project with its accounts and bindings, and sees no other", async ({
      expect,
    }) => {
      expect(owner.welcome).toContain("oc new-project");
      expect(await owner.oc("whoami")).toBe(owner.name);
      expect(await owner.oc("projects", "-q")).toBe(project);
      const names = async (type: typeof RoleBindings | typeof ServiceAccounts) =>
        (await owner.kube.list<object>(type, { namespace: project })).items.map((one) => keyOf(one).name);
      expect(await names(RoleBindings)).toEqual(
        expect.arrayContaining(["admin", "system:deployers", "system:image-builders", "system:image-pullers"]),
      );
      expect(await names(ServiceAccounts)).toEqual(["builder", "default", "deployer"]);
    });

    test("oc policy gives and takes a role, and who-can and can-i tell of it", async ({ expect }) => {
      const guest = await logIn(site, "guest");
      const canTag = async () => (await guest.tryOc("auth", "can-i", "update", "istag", "-n", project)).stdout.trim();
      expect([await canTag(), await mayPull(guest.token)]).toEqual(["no", false]);

      const added = await site.run("oc", ["policy", "add-role-to-user", "edit", guest.name, "-n", project]);
      expect(added).toMatchObject({ code: 0, stderr: "" });
      expect([await canTag(), await mayPull(guest.token)]).toEqual(["yes", true]);
      expect(await owner.oc("policy", "who-can", "update", "istag")).toContain(guest.name);
      expect(await owner.oc("policy", "who-can", "create", "rolebindings")).not.toContain(guest.name);
      expect((await guest.berth("user", "grant", guest.name, "admin", project)).stderr).toContain("forbidden");

      await owner.oc("policy", "remove-role-from-user", "edit", guest.name);
      await expect.poll(canTag, LONG_WAIT).toBe("no");
      await expect.poll(() => mayPull(guest.token), LONG_WAIT).toBe(false);
    });

    test("a group's role holds for its members", async ({ expect }) => {
      const [member, group] = [await newUser("member"), uniqueName("group")];
      await site.oc("adm", "groups", "new", group);
      await site.oc("adm", "groups", "add-users", group, member.name);
      expect(await owner.tryOc("policy", "add-role-to-group", "view", group)).toMatchObject({ code: 0, stderr: "" });
      await expect.poll(() => projectsOf(member.kube), LONG_WAIT).toEqual([project]);
      expect(await site.oc("get", "users,groups")).toMatch(new RegExp(`${group} +${member.name}`));

      await site.oc("adm", "groups", "remove-users", group, member.name);
      expect(await mayPull(member.token)).toBe(false);
      await expect.poll(() => projectsOf(member.kube), LONG_WAIT).toEqual([]);
    });

    test("a grant is a role binding, which a watch of projects follows", async ({ expect }) => {
      const { name, kube } = await newUser("watcher");
      const seen: string[] = [];
      const watching = (async () => {
        for await (const { type, object } of kube.watch(Projects, {})) {
          if (type === "ADDED" || type === "DELETED") seen.push(`${type} ${keyOf(object).name}`);
          if (type === "DELETED") return;
        }
      })();
      await grant(owner.kube, inProject(name));
      const { items } = await admin.list(RoleBindings, { namespace: project });
      expect(items.filter(({ subjects }) => subjects?.[0]?.name === name)).toMatchObject([
        { roleRef: { name: "view" } },
      ]);
      await expect.poll(() => seen, LONG_WAIT).toHaveLength(1);
      await revoke(owner.kube, inProject(name));
      await watching;
      expect(seen).toEqual([`ADDED ${project}`, `DELETED ${project}`]);
    });

    test("a removed user is shut out, of the registry at once, and is left in no binding", async ({ expect }) => {
      const { name, token, kube } = await newUser("leaver");
      await grant(admin, { kind: "User", name, role: "image-puller" });
      await owner.oc("policy", "add-role-to-user", "admin", name, "stays");
      await site.oc(
        "create",
        "clusterrolebinding",
        project,
        "--clusterrole=system:node",
        `--user=${name}`,
        "--user=stays",
      );
      await expect.poll(() => projectsOf(kube), LONG_WAIT).toEqual([project]);
      expect(await mayPull(token)).toBe(true);

      await removeUser(admin, name);
      expect(await mayPull(token)).toBe(false);
      const bindings = JSON.stringify([await admin.list(ClusterRoleBindings), await admin.list(RoleBindings)]);
      expect([bindings.includes(name), bindings.includes('"stays"')]).toEqual([false, true]);
      await admin.delete(ClusterRoleBindings, { name: project });
      await expect.poll(() => projectsOf(kube).catch(({ reason }) => reason), LONG_WAIT).toBe("Unauthorized");
    });

    test("the cluster's own identities work", async ({ expect }) => {
      const name = uniqueName("certified");
      const kube = await certified(name);
      expect((await kube.get(Users, { name: "~" })).metadata?.name).toBe(name);
      expect(await projectsOf(kube)).toEqual([]);
      await owner.oc("policy", "add-role-to-user", "view", name);
      await expect.poll(() => projectsOf(kube), LONG_WAIT).toEqual([project]);
    });
  });

  test("the tokens of the administrator and of service accounts need no answer from Berth", async () => {
    const account = await clientWith({ token: await owner.oc("create", "token", "deployer") });
    const pid = await site.pidOf("berth");
    process.kill(pid, "SIGSTOP");
    const lists = [admin, account].map((kube) => kube.request("GET", `/api/v1/namespaces/${project}/pods`));
    const replies = await Promise.all(lists).finally(() => process.kill(pid, "SIGCONT"));
    expect(replies).toMatchObject([{ kind: "PodList" }, { kind: "PodList" }]);
  });

  test("the administrator's token is replaced while the cluster runs", async () => {
    const old = admin;
    await site.berth("user", "replace-admin-token");
    admin = await site.kube();
    await expect(old.list(Projects)).rejects.toMatchObject({ reason: "Unauthorized" });
    await site.awaitHealthy();
    await expect.poll(() => site.oc("whoami"), LONG_WAIT).toBe("admin");
    await expect.poll(() => projectsOf(owner.kube), LONG_WAIT).toEqual([project]);
  });
});
