import { readdirSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { openScratch } from "#core/store/schema";
import { readSetting } from "#core/store/settings";
import { groupBy } from "#core/support/collections";
import { outputOf } from "#core/support/subprocess";
import { deploymentConfigSchema } from "#features/apps/config/schema";
import { buildConfigSchema, buildSchema } from "#features/builds/schema";
import { ask } from "#features/retention/client";
import { HoldReviews } from "#features/retention/holds/schemas";
import { Team } from "#features/retention/testing/team";
import { routeSchema } from "#features/routes/api/schema";
import { sccSchema } from "#features/security/schema";
import { templateSchema } from "#features/templates/schema";
import { DataDirectory } from "#runtime/config/data-directory";
import { storeAddress } from "#runtime/config/storage";
import { TestServer } from "#server/testing/test-server";
import { ImageStreams } from "#services/streams/schemas";
import { createBackup } from "./create.ts";
import { restoreBackup } from "./restore.ts";
import { ignoreTestStore, LOCAL, newData, newPath, problemsIn, rowsOf, SILENT } from "./testing/helpers.ts";

ignoreTestStore();

// Stores that earlier releases made, which every later one must open. scripts/make-store-fixture.ts adds one.

const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));

/** The kinds that only a cluster serves, and templates. */
const SCHEMAS = {
  "deploymentconfigs.apps.openshift.io": deploymentConfigSchema,
  "routes.route.openshift.io": routeSchema,
  "buildconfigs.build.openshift.io": buildConfigSchema,
  "builds.build.openshift.io": buildSchema,
  "securitycontextconstraints.security.openshift.io": sccSchema,
  "templates.template.openshift.io": templateSchema,
};

test.each(readdirSync(FIXTURES))("%s is opened and served, and its backup restores to the same", async (name) => {
  const folder = newPath();
  await mkdir(folder);
  await outputOf("tar", ["-xzf", join(FIXTURES, name), "--no-same-owner"], { cwd: folder });
  const expected = JSON.parse(await readFile(join(folder, "expected.json"), "utf8"));
  const [data, restored] = [new DataDirectory(join(folder, "data")), newData()];
  await restoreBackup(join(folder, "backup"), { data: restored, storage: LOCAL, keepTokens: true }, SILENT);
  expect([await problemsIn(data), await problemsIn(restored)]).toEqual([[], []]);
  const rows = await rowsOf(data);
  expect(await rowsOf(restored)).toEqual(rows);

  const objects = groupBy(
    rows.objects.map((row) => JSON.parse(row)),
    ({ resource }) => resource,
  );
  expect(Object.fromEntries([...objects].map(([resource, all]) => [resource, all.length]))).toMatchObject(
    expected.objects,
  );
  for (const [resource, schema] of Object.entries(SCHEMAS))
    for (const { body } of objects.get(resource))
      expect(schema.parse(JSON.parse(body))).toMatchObject(JSON.parse(body));

  const server = await TestServer.start({ data });
  onTestFinished(() => server.stop());
  const team = new Team(server, expected.project);
  for (const [reference, digest] of Object.entries(expected.tags)) {
    const [stream, tag] = reference.split(":");
    expect(await team.inStream(stream).pull(tag)).toBe(digest);
  }
  const referrers = await server.fetch(`/v2/${team.repository}/referrers/${expected.held}`);
  expect(await referrers.json()).toMatchObject({ manifests: [{ digest: expected.signature }] });
  const { holds } = await ask(server.kube, HoldReviews, { reference: `${team.repository}@${expected.held}` });
  expect(holds.map(({ holder }) => holder.kind)).toEqual(
    expect.arrayContaining(["ImageHold", "DeploymentConfig", "Pod"]),
  );
  expect(await team.history(":prod")).toHaveLength(1);
  expect(await team.pull(expected.pruned)).toBe(expected.pruned);
  await team.inStream("deleted").restore();
  expect(await team.inStream("deleted").pull("v1")).toBe(expected.deleted);
  const imported = await server.kube.get(ImageStreams, { namespace: team.project, name: "base" });
  expect(imported.status.tags).toMatchObject([{ tag: "missing", conditions: [{ status: "False" }] }, { tag: "v1" }]);
  const asAlice = { headers: { authorization: `Bearer ${expected.userToken}` } };
  const me = await (await server.fetch("/apis/user.openshift.io/v1/users/~", asAlice)).json();
  expect(me).toMatchObject({ metadata: { name: "alice" }, groups: expect.arrayContaining(["developers"]) });
});

test("a store of the first format is backed up as it is, and migrated when it is restored", async () => {
  const [data, restored, folder] = [newData(), newData(), newPath()];
  await data.claim();
  const old = await openScratch(storeAddress(data, LOCAL), 1);
  const holder = { holder_resource: "pods", holder_namespace: "a", holder_name: "b", holder_kind: "Pod" };
  const hold = { ...holder, project: "a", stream: "app", tag: "v1", digest: "", reason: "it runs it" };
  const swept = { ...hold, holder_resource: "secrets", holder_kind: "Secret" };
  await old
    .insertInto("holds")
    .values([hold, swept].map((one) => ({ ...one, source: "cluster" })))
    .execute();
  await createBackup(folder, data, LOCAL, SILENT);
  expect(await readSetting(old, "format")).toBe("1");
  await old.destroy();

  await restoreBackup(folder, { data: restored, storage: LOCAL }, SILENT);
  expect((await rowsOf(restored)).holds.map((row) => JSON.parse(row))).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ ...hold, holder_cluster: "", source: "cluster", guess: 0 }),
      expect.objectContaining({ ...swept, source: "sweep" }),
    ]),
  );
});
