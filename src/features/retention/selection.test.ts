import { expect, onTestFinished, test } from "vitest";
import { waitFor } from "#core/support/wait";
import { Projects } from "#features/projects/schemas";
import { Templates } from "#features/templates/schema";
import { grant } from "#features/users/client";
import { TestServer } from "#server/testing/test-server";
import { ask } from "./client.ts";
import { declareHold } from "./holds/declare.ts";
import { HoldReviews, ReferenceReviews } from "./holds/schemas.ts";
import { StorageReviews } from "./usage-schema.ts";

test("a new project of an old name is told nothing of the old one's images", async () => {
  const server = await TestServer.start();
  onTestFinished(() => server.destroy());
  const [project, owner] = [await server.newProject("shop"), await server.newUser()];
  const old = await server.push("shop/app:v1", "old");
  await server.kube.delete(Projects, { name: project });
  await waitFor("the name to be free", () => server.newProject(project));
  await grant(server.kube, { kind: "User", name: owner.name, role: "admin", project });
  const current = await server.push("shop/app:v1", "new");
  await declareHold(owner.kube, { project, stream: "app", tag: "v1" }, { reason: "prod" });

  const heldAsSeenBy = async ({ kube }) => (await ask(kube, HoldReviews, {})).holds.map(({ digest }) => digest);
  expect(await heldAsSeenBy(owner)).toEqual([current]);
  expect(await heldAsSeenBy(server)).toContain(old);
  expect((await ask(owner.kube, ReferenceReviews, { reference: old })).images).toEqual([]);
  expect(await ask(owner.kube, StorageReviews, {})).toEqual(
    await ask(owner.kube, StorageReviews, { namespace: project }),
  );
});

test("a new project of an old name cannot replay the old one's objects", async () => {
  const server = await TestServer.start();
  onTestFinished(() => server.destroy());
  const namespace = await server.newProject();
  const versionNow = async () => (await server.kube.list(Templates, { namespace })).metadata.resourceVersion;
  const firstEvent = (resourceVersion) => server.kube.watch(Templates, { namespace, resourceVersion }).next();
  const create = (name) => server.kube.create(Templates, { metadata: { namespace, name }, objects: [] });
  const early = await versionNow();
  await create("old");
  await server.kube.delete(Projects, { name: namespace });
  await server.newProject(namespace);
  await expect(firstEvent(early)).rejects.toMatchObject({ reason: "Expired" });

  const fresh = await versionNow();
  await create("new");
  expect((await firstEvent(fresh)).value.object.metadata.name).toBe("new");
});
