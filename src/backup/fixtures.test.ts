import { readdirSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { deploymentConfigSchema } from "../apps/config/schema.ts";
import { buildConfigSchema, buildSchema } from "../builds/schema.ts";
import { ask } from "../retention/client.ts";
import { HoldReviews } from "../retention/holds/schemas.ts";
import { Team } from "../retention/testing/team.ts";
import { routeSchema } from "../routes/api/schema.ts";
import { sccSchema } from "../security/schema.ts";
import { DataDirectory } from "../server/data-directory.ts";
import { storeAddress } from "../server/storage.ts";
import { TestServer } from "../server/testing/test-server.ts";
import { openScratch } from "../store/schema.ts";
import { readSetting } from "../store/settings.ts";
import { ImageStreams } from "../streams/schemas.ts";
import { groupBy } from "../support/collections.ts";
import { outputOf } from "../support/subprocess.ts";
import { templateSchema } from "../templates/schema.ts";
import { createBackup } from "./create.ts";
import { restoreBackup } from "./restore.ts";
import { LOCAL, newData, newPath, problemsIn, rowsOf, SILENT } from "./testing/helpers.ts";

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
