import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { Store } from "#core/store/store";
import { Templates } from "#features/templates/schema";
import { Groups, Users } from "#features/users/schemas";
import { userTable } from "#features/users/tables";
import { TestServer } from "#server/testing/test-server";
import { ImageStreams } from "#services/streams/schemas";
import { NODE_SELECTOR, withProjectNodeSelector } from "./node-selector.ts";
import { withinLimit } from "./request-limit.ts";
import { DISPLAY_NAME, ProjectRequests, Projects, REQUESTER } from "./schemas.ts";

const limits = [{ selector: { level: "lead" } }, { group: "guests", maxProjects: 0 }, { maxProjects: 2 }];
const server = await TestServer.start({ config: JSON.stringify({ projects: { limits } }) });
afterAll(() => server.destroy());
await server.kube.create(Projects, { metadata: { name: PLATFORM_PROJECT } });

const request = ({ kube }, name: string, more = {}) => kube.create(ProjectRequests, { metadata: { name }, ...more });

test("only a cluster admin creates a Project, with its labels and a valid node selector", async () => {
  const metadata = { name: "direct", labels: { team: "a" }, annotations: { [NODE_SELECTOR]: "tier=gold" } };
  const user = await server.newUser();
  await expect(user.kube.create(Projects, { metadata })).rejects.toMatchObject({ reason: "Forbidden" });
  expect((await server.kube.create(Projects, { metadata })).metadata).toMatchObject(metadata);
  await expect(server.kube.create(Projects, { metadata })).rejects.toMatchObject({ reason: "AlreadyExists" });
  const odd = { name: "odd", annotations: { [NODE_SELECTOR]: "env,qa" } };
  await expect(server.kube.create(Projects, { metadata: odd })).rejects.toMatchObject({ reason: "Invalid" });
  await server.kube.apply(Projects, { metadata: { name: "applied" } });
  expect((await server.kube.get(Projects, { name: "applied" })).status?.phase).toBe("Active");
});

describe("the limit on a user's projects", () => {
  test("holds for concurrent requests, and a deletion makes room", async () => {
    const user = await server.newUser();
    const outcomes = await Promise.allSettled([..."abcdef"].map((name) => request(user, `race-${name}`)));
    const made = outcomes.flatMap(({ value }) => value?.metadata.name ?? []);
    expect(made).toHaveLength(2);
    await expect(request(user, "third")).rejects.toThrow("cannot create more than 2 projects, and has 2");
    await user.kube.delete(Projects, { name: made[0] });
    await request(user, "third");
  });

  test("is that of the first entry that matches", async () => {
    const [lead, guest] = [await server.newUser(), await server.newUser()];
    await server.kube.patch(Users, { name: lead.name }, { metadata: { labels: { level: "lead" } } });
    await server.kube.create(Groups, { metadata: { name: "guests" }, users: [lead.name, guest.name] });
    for (const name of "abc") await request(lead, `lead-${name}`);
    await expect(request(guest, "visit")).rejects.toThrow("more than 0 projects");
  });

  test("knows Berth's users and groups under an installation's prefix", async () => {
    const store = await Store.open(":memory:");
    onTestFinished(() => store.close());
    await store.write((tx) => userTable.put(tx, { metadata: { name: "ann", labels: { level: "guest" } } }));
    const limits = [
      { selector: { level: "guest" }, maxProjects: 0 },
      { selector: {}, group: "guests", maxProjects: 0 },
    ];
    const site = { store, limits, prefix: "site:", namespaces: { list: async () => ({ items: [] }) } };
    const may = (name: string, ...groups: string[]) =>
      withinLimit(site, { user: { name, groups } }, "shop", async () => true).catch(({ reason }) => reason);
    const answers = [await may("site:ann"), await may("site:bob", "site:guests"), await may("ann")];
    expect(answers).toEqual(["Forbidden", "Forbidden", true]);
  });
});

describe("the project template", () => {
  const blank = (name: string) => `\${${name}}`;
  const project = {
    apiVersion: "project.openshift.io/v1",
    kind: "Project",
    metadata: { name: blank("PROJECT_NAME"), annotations: { [DISPLAY_NAME]: `Team ${blank("PROJECT_DISPLAYNAME")}` } },
  };
  const binding = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "RoleBinding",
    metadata: { name: "view" },
    roleRef: { kind: "ClusterRole", name: "view" },
    subjects: [{ kind: "User", name: blank("PROJECT_ADMIN_USER") }],
  };
  async function useTemplate(...objects: object[]) {
    const metadata = { namespace: PLATFORM_PROJECT, name: "project-request" };
    const parameters = ["PROJECT_NAME", "PROJECT_DISPLAYNAME", "PROJECT_ADMIN_USER"].map((name) => ({ name }));
    await server.kube.create(Templates, { metadata, parameters, objects });
    onTestFinished(() => server.kube.delete(Templates, metadata));
  }

  test("gives a project its description, its objects and its roles", async () => {
    await useTemplate(project, binding, { apiVersion: "v1", kind: "ImageStream", metadata: { name: "base" } });
    const user = await server.newUser();
    const { metadata } = await request(user, "shop", { displayName: 'a "b"' });
    expect(metadata.annotations).toEqual({ [DISPLAY_NAME]: 'Team a "b"', [REQUESTER]: user.name });
    await user.kube.get(ImageStreams, { namespace: "shop", name: "base" });
    await expect(user.kube.delete(Projects, { name: "shop" })).rejects.toMatchObject({ reason: "Forbidden" });
  });

  test.each([
    ["must have exactly one Project", [binding]],
    [
      'ResourceQuota "q" cannot be created',
      [project, binding, { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "q" } }],
    ],
  ])("leaves no project when it fails: %s", async (message, objects) => {
    await useTemplate(...objects);
    await expect(server.newProject("half")).rejects.toThrow(message);
    expect(await server.kube.find(Projects, { name: "half" })).toBeUndefined();
  });
});

test("a pod gets its project's node selector, and may only narrow it", () => {
  const selectorOf = (text: string, nodeSelector?: object) =>
    withProjectNodeSelector(
      { spec: { containers: [], nodeSelector } },
      { metadata: { annotations: { [NODE_SELECTOR]: text } } },
    ).spec?.nodeSelector;
  expect(selectorOf("tier=gold, example.com/gpu=", { zone: "a" })).toEqual({
    tier: "gold",
    "example.com/gpu": "",
    zone: "a",
  });
  expect(selectorOf("")).toBeUndefined();
  expect(() => selectorOf("tier=gold", { tier: "" })).toThrow("conflicts with its project");
  for (const text of ["tier", "tier!=gold", "a=b,", "a in (b)"])
    expect(() => selectorOf(text)).toThrow("must be labels");
});
