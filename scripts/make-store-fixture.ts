// Keeps a small store of today's format, and a backup of it, for src/operations/backup/fixtures.test.ts. Run it as root before
// each release that has a new migration, and commit the file. Never change or remove the fixture of a release.
//
//   npx tsc && npx tsx scripts/make-store-fixture.ts
//
// It fails if a table is empty: add to `use` what fills it.
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Blobs } from "#core/images/blobs";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { purgeImage } from "#core/images/purge";
import { STORE_FORMAT } from "#core/store/migrate";
import { countRows } from "#core/store/schema";
import type { Store } from "#core/store/store";
import { outputOf } from "#core/support/subprocess";
import { copiedTables } from "#operations/backup/tables";
import type { Expected } from "#operations/backup/testing/expected";
import { HOST_NAME } from "#operations/cluster/addresses";
import { withIdleStore } from "#runtime/config/idle-store";
import { recallStorage } from "#runtime/config/storage";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf } from "#server/testing/test-server";
import { descriptorOf, newImage, newIndex, randomLayer, WireClient } from "#services/registry/testing/wire-client";
import { publish } from "#services/streams/testing/upstream";
import { Site } from "../e2e/support/site.ts";
import { newProject } from "../e2e/support/web-app.ts";

const file = fileURLToPath(new URL(`../src/operations/backup/fixtures/format-${STORE_FORMAT}.tar.gz`, import.meta.url));
const [site, kept, upstream] = await Promise.all([Site.create(), Site.create(), MockRegistry.start()]);
try {
  const port = new URL(`http://${upstream.host}`).port;
  const config = await site.file("config.yaml", `registries: {"${HOST_NAME}:${port}": {insecure: true}}`);
  await site.berth("up", "--isolated", "--host-port", port, "--config", config);
  const expected = await use(`${HOST_NAME}:${port}`);
  await site.berth("down");
  const storage = () => recallStorage(site.data);
  const objects = await withIdleStore(site.data, storage, (store, bytes) => trim(store, new Blobs(store, bytes)));

  // The keys stay behind, since certificates expire.
  await kept.data.claim();
  const isData = (path: string) => !/\/(reserve|berth\.db-wal)$/.test(path);
  for (const entry of ["store", "access"] as const)
    await cp(site.data.path(entry), kept.data.path(entry), { recursive: true, filter: isData });
  await kept.berth("backup", "create", join(kept.scratch, "backup"));
  await writeFile(join(kept.scratch, "expected.json"), JSON.stringify({ ...expected, objects }, null, 2));
  await outputOf("find", ["data/store/blobs", "backup/blobs", "-type", "d", "-empty", "-delete"], {
    cwd: kept.scratch,
  });
  const owner = ["--owner=0", "--group=0", "--numeric-owner"];
  await outputOf("tar", ["-czf", file, ...owner, "data", "backup", "expected.json"], { cwd: kept.scratch });
  console.log(file);
} finally {
  await Promise.all([site.destroy(), kept.destroy(), upstream.close()]);
}

async function use(outside: string): Promise<Omit<Expected, "objects">> {
  const project = await newProject(site, "shop");
  const oc = (...args: string[]) => site.oc("-n", project, ...args);
  const { url, token } = await site.access();
  const registry = new WireClient({ url, token, ca: await readFile(site.caFile, "utf8") });
  const push = async (stream: string, tag?: string, image = newImage([randomLayer(64)])) =>
    registry.push(`${project}/${stream}`, image, tag);

  const [pruned, current] = [await push("app", "v1"), await push("app", "v1")];
  await site.berth("prune", "images", "-n", project, "--keep-younger-than=0", "--keep-tag-revisions=1", "--confirm");
  const signature = await push("app", undefined, newImage([randomLayer(64)], { subject: descriptorOf(current) }));
  await registry.push(`${project}/app`, newIndex([current]), "multi");
  const long = await push("app", "sha512", newImage([randomLayer(64, "sha512")]));
  const deleted = await push("deleted", "v1");
  await registry.close();
  await oc("delete", "imagestream/deleted");
  await oc("tag", "app:v1", "app:prod");
  await site.berth("holds", "add", `${project}/app:prod`, "--reason", "another cluster runs it");

  await publish(upstream, "lib/base:v1", await imageOf("from elsewhere"));
  await oc("import-image", "base:v1", `--from=${outside}/lib/base:v1`, "--confirm");
  await site.run("oc", ["-n", project, "import-image", "base:missing", `--from=${outside}/lib/base:missing`]);

  await oc("set", "image-lookup", "app");
  await oc("create", "deploymentconfig", "web", "--image=app:prod");
  await oc("scale", "dc/web", "--replicas=0");
  await oc("set", "triggers", "dc/web", "--from-image=app:prod", "--containers=default-container");
  await oc("run", "once", "--image=app:v1", "--restart=Never");
  await oc("expose", "dc/web", "--port=8080");
  await oc("create", "route", "edge", "--service=web");
  await oc("create", "imagestream", "built");
  const strategy = { type: "Docker", dockerStrategy: {} };
  const output = { to: { kind: "ImageStreamTag", name: "built:latest" } };
  const source = { type: "Dockerfile", dockerfile: "FROM scratch\nLABEL built=yes" };
  const items = [
    { apiVersion: "build.openshift.io/v1", kind: "BuildConfig", spec: { source, strategy, output } },
    { apiVersion: "template.openshift.io/v1", kind: "Template", objects: [], parameters: [{ name: "NAME" }] },
  ].map((object) => ({ ...object, metadata: { name: "web" } }));
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  await site.must("oc", ["-n", project, "create", "-f", "-"], { input });
  await oc("start-build", "web", "--wait");

  const userToken = await site.berth("user", "add", "alice");
  await site.oc("adm", "groups", "new", "developers", "alice");
  await site.berth("console");
  return {
    project,
    userToken,
    tags: { "app:v1": current.digest, "app:prod": current.digest, "app:sha512": long.digest },
    held: current.digest,
    signature: signature.digest,
    pruned: pruned.digest,
    deleted: deleted.digest,
  };
}

/** Takes out the platform's images, which are large, and gives how many objects there are of each resource. */
async function trim(store: Store, blobs: Blobs): Promise<Expected["objects"]> {
  const { db } = store;
  const links = db.selectFrom("repository_images").innerJoin("repositories", "id", "repository_id");
  for (const { digest } of await links
    .select("digest")
    .where("project", "in", [PLATFORM_PROJECT, "openshift"])
    .execute())
    await store.write((tx) => purgeImage(tx, digest, { user: "fixture", via: "forced deletion" }));
  await blobs.collect();
  for (const { name } of await copiedTables(STORE_FORMAT))
    if ((await countRows(db, name)) === 0) throw new Error(`the table ${name} is empty`);
  const counts = db.selectFrom("objects").select((e) => ["resource", e.fn.countAll<number>().as("count")]);
  return Object.fromEntries(
    (await counts.groupBy("resource").execute()).map(({ resource, count }) => [resource, count]),
  );
}
