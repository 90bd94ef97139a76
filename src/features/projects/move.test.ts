import { expect, onTestFinished, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { image } from "#core/images/testing/content";
import { Namespaces } from "#core/kinds/kubernetes";
import { ImageHolds } from "#features/retention/holds/schemas";
import { Team } from "#features/retention/testing/team";
import { Templates } from "#features/templates/schema";
import { openStore, recallStorage } from "#runtime/config/storage";
import { TestServer } from "#server/testing/test-server";
import { ImageStreams } from "#services/streams/schemas";
import { moveProject, objectsIn, referenceRenamer } from "./move.ts";

test("a project moves with its images, trash, holds and objects, and its old name has none of them", async () => {
  let server = await TestServer.start();
  onTestFinished(() => server.destroy());
  const [from, to] = await Promise.all(
    ["twin", "renamed"].map(async (project) => {
      const { metadata } = await server.kube.get(Namespaces, { name: await server.newProject(project) });
      return { project, projectUid: metadata.uid };
    }),
  );
  const team = new Team(server, "twin");
  const [held, current] = [await team.push(image(["held"]), "v1"), await team.push(image(["current"]), "v1")];
  await team.hold(held);
  const deleted = await team.inStream("deleted").push(image(["deleted"]), "v1");
  await server.kube.delete(ImageStreams, { namespace: "twin", name: "deleted" });
  const objects = [{ image: `${server.host}/twin/app:v1` }];
  for (const namespace of ["twin", "default"])
    await server.kube.create(Templates, { metadata: { namespace, name: "t" }, objects });

  const followed = { kind: "ImageStreamTag", namespace: "twin", name: "app:v1" };
  await server.kube.patch(
    ImageStreams,
    { namespace: "twin", name: "app" },
    { spec: { tags: [{ name: "alias", from: followed }] } },
  );

  const { data } = server;
  await server.stop();
  const store = await openStore(data, await recallStorage(data));
  await store.write((tx) => moveProject(tx, from, to, []));
  const left = await objectsIn(store.db, "twin").finally(() => store.close());
  server = await TestServer.start({ data });

  const moved = new Team(server, "renamed");
  expect([left, await new Team(server, "twin").pull("v1")]).toEqual([[], undefined]);
  await expect(server.kube.watch(Templates, { namespace: "twin", resourceVersion: "1" }).next()).rejects.toMatchObject({
    reason: "Expired",
  });
  const { spec } = await server.kube.get(ImageStreams, { namespace: "renamed", name: "app" });
  expect(spec.tags).toMatchObject([{ name: "alias", from: { namespace: "renamed" } }]);
  await moved.inStream("deleted").restore();
  expect((await server.kube.list(ImageStreams)).items.map(({ metadata }) => metadata.namespace)).toEqual([
    "renamed",
    "renamed",
  ]);
  expect(await moved.collect()).toEqual([]);
  expect([await moved.pull("v1"), await moved.inStream("deleted").pull("v1")]).toEqual([
    current.digest,
    deleted.digest,
  ]);
  expect(JSON.stringify((await server.kube.list(Templates)).items).match(/\w+\/app:v1/g)).toEqual([
    "renamed/app:v1",
    "renamed/app:v1",
  ]);

  const [hold] = (await server.kube.list(ImageHolds, { namespace: "renamed" })).items;
  await server.kube.delete(ImageHolds, hold.metadata);
  expect(await moved.collect()).toEqual([held.digest]);
});

const rename = referenceRenamer([INTERNAL_REGISTRY], "twin", "new");

test.each([
  [`FROM ${INTERNAL_REGISTRY}/twin/app:v1`, `FROM ${INTERNAL_REGISTRY}/new/app:v1`],
  [
    { kind: "ImageStreamTag", namespace: "twin" },
    { kind: "ImageStreamTag", namespace: "new" },
  ],
  ["system:serviceaccount:twin:default", "system:serviceaccount:new:default"],
  ["system:serviceaccounts:twin", "system:serviceaccounts:new"],
])("%j follows the project", (before, after) => {
  expect(rename({ spec: [before] })).toEqual({ spec: [after] });
});

test.each([
  "quay.io/twin/app",
  `${INTERNAL_REGISTRY}/twins/app`,
  `other.${INTERNAL_REGISTRY}/twin/app`,
  "system:serviceaccounts:twins",
  { namespace: "twin", name: "a label" },
])("%j is no reference to the project", (value) => {
  expect(rename({ spec: [value] })).toEqual({ spec: [value] });
});
