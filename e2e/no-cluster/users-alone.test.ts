import { afterAll, beforeAll, expect, test } from "vitest";
import { grant, listGrants } from "#features/users/client";
import { DataDirectory } from "#runtime/config/data-directory";
import { TestServer } from "#server/testing/test-server";
import { Site } from "../support/site.ts";
import { logIn, signIn } from "../support/user.ts";

let site: Site;
let server: TestServer;
beforeAll(async () => {
  site = await Site.create();
  server = await TestServer.start({ data: new DataDirectory(site.data.root) });
});
afterAll(async () => {
  await server.stop();
  await site.destroy();
});

test("with no cluster, users log in, make projects and share them", async () => {
  const [alice, bob] = await Promise.all([logIn(site, "alice"), logIn(site, "bob")]);
  expect(alice.welcome).toContain("oc new-project");
  expect(await alice.oc("whoami")).toBe(alice.name);
  await alice.oc("new-project", "shop");
  await server.push("shop/web:v1", "web");
  expect(await bob.oc("projects", "-q")).toBe("");

  expect(await alice.berth("user", "grant", bob.name, "view", "shop")).toMatchObject({ code: 0 });
  expect(await bob.oc("projects", "-q")).toBe("shop");
  expect(await bob.oc("get", "istag", "-n", "shop")).toContain("web:v1");
  expect((await bob.tryOc("tag", "-n", "shop", "web:v1", "web:v2")).stderr).toContain("forbidden");
  expect(await alice.oc("policy", "who-can", "get", "imagestreams")).toContain(bob.name);
  expect(await site.berth("user", "list")).toMatch(new RegExp(`${bob.name} +1 +view in shop`));

  await site.berth("user", "revoke", bob.name, "view", "shop");
  expect((await bob.tryOc("get", "istag", "-n", "shop")).stderr).toContain("forbidden");
  await site.berth("user", "revoke-tokens", bob.name);
  expect((await bob.tryOc("whoami")).stderr).toContain("You must be logged in");
});

test("with no cluster, oc adm prune auth takes away a user's roles and groups, and nobody else's", async () => {
  const [leaver, stayer, project] = await Promise.all([server.newUser(), server.newUser(), server.newProject()]);
  await site.oc("adm", "groups", "new", "team", leaver.name, stayer.name);
  for (const { name } of [leaver, stayer]) await grant(server.kube, { kind: "User", name, role: "edit", project });
  await grant(server.kube, { kind: "User", name: leaver.name, role: "view" });
  await grant(server.kube, { kind: "Group", name: "system:authenticated", role: "edit", project });
  const before = await listGrants(server.kube);

  await site.oc("adm", "prune", "auth", `user/${leaver.name}`);
  expect(await listGrants(server.kube)).toEqual(before.filter(({ name }) => name !== leaver.name));
  expect(await site.oc("get", "group/team", "-o", "jsonpath={.users[*]}")).toBe(stayer.name);
  await site.oc("adm", "prune", "auth", "group/system:authenticated");
  expect(await site.oc("get", "rolebinding/edit", "-n", project, "--no-headers")).toMatch(
    new RegExp(`^edit +edit +${stayer.name}$`),
  );
});

test("with no cluster, a password signs in, can-i and --as work, and oc logout revokes the token", async () => {
  const [ann, other] = await Promise.all([signIn(site, "ann"), server.newProject()]);
  await ann.oc("new-project", "anns");
  const can = async (...args: string[]) => (await ann.tryOc("auth", "can-i", ...args)).stdout.trim();
  const questions = ["delete project/anns", `delete project/${other}`, "create istag", `get is -n ${other}`];
  expect(await Promise.all(questions.map((line) => can(...line.split(" "))))).toEqual(["yes", "no", "yes", "no"]);
  expect(await site.oc("projects", "-q", `--as=${ann.name}`)).toBe("anns");
  expect(await ann.oc("whoami", "--show-console")).toBe(`${server.url}/console/`);
  expect(await ann.oc("get", "useroauthaccesstokens")).toMatch(/sha256~\S+ +ann-\w+ +openshift-challenging-client/);
  expect((await ann.tryOc("login", "-u", ann.name, "-p", "a guess")).stdout).toContain("the password is wrong");

  await ann.oc("logout");
  expect((await ann.tryOc("whoami", `--token=${ann.token}`)).stderr).toContain("You must be logged in");
});

test.concurrent.for([
  [["add", "eve", "--password-stdin"], 2, "the password must be one line"],
  [["password", "eve"], 2, "either --password-stdin or --remove"],
  [["grant", "eve", "owner", "shop"], 2, "not one of the roles: admin, edit"],
  [["grant", "eve", "view"], 2, "name a project, or give --all-projects"],
  [["add", "eve", "--expires", "soon"], 2, "not a duration"],
  [["remove", ""], 2, "the name is empty"],
  [["remove", "nobody"], 1, '"nobody" not found'],
] as const)("berth user %j is refused", async ([args, code, message], { expect }) => {
  const refusal = { code, stdout: "", stderr: expect.stringContaining(message) };
  expect(await site.run("berth", ["user", ...args])).toMatchObject(refusal);
});

test("with no cluster, the administrator's token is replaced while the server runs", async () => {
  await site.berth("user", "replace-admin-token");
  expect((await server.fetch("/v2/")).status).toBe(401);
  expect(await site.oc("whoami")).toBe("admin");
});
