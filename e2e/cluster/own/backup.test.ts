import { mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KubeClient } from "#core/kube/client";
import { PART_BYTES } from "#core/store/s3/upload";
import { NO_POSTGRES, TestPostgres } from "#core/store/testing/test-postgres";
import { NO_S3, TestS3 } from "#core/store/testing/test-s3";
import { waitFor } from "#core/support/wait";
import { ask } from "#features/retention/client";
import { ImagePrunes, TrashPrunes } from "#features/retention/schemas";
import { visit } from "#features/routes/visit";
import { freePort } from "#operations/cluster/testing/free-port";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf } from "#server/testing/test-server";
import { newImage, randomLayer } from "#services/registry/testing/wire-client";
import { publish } from "#services/streams/testing/upstream";
import { NO_CLUSTER } from "../../support/machine.ts";
import { ServerProcess } from "../../support/server-process.ts";
import { Site } from "../../support/site.ts";
import { keepDormant, Vendor } from "../../support/vendor.ts";
import { WEB_PORT } from "../../support/web-app.ts";
import { WebProject } from "../../support/web-project.ts";

async function newSite({ onTestFinished }): Promise<Site> {
  const site = await Site.create();
  onTestFinished(() => site.destroy());
  return site;
}

async function serve({ onTestFinished }, site: Site, ...flags: string[]): Promise<ServerProcess> {
  const server = await ServerProcess.start(site.data, flags);
  onTestFinished(() => server.stop("SIGKILL"));
  return server;
}

const clusterTest = test.skipIf(NO_CLUSTER).concurrent;
const sharedStoreTest = test.skipIf(NO_POSTGRES || NO_S3).concurrent;

clusterTest("a deleted cluster comes back with its application, data, route and kept copies", async (context) => {
  const [lost, found] = [await newSite(context), await newSite(context)];
  const [backup, hostPath] = [join(lost.scratch, "backup"), ["cluster", "nodes", "node1", "root", "srv"] as const];
  const port = await freePort();
  const vendor = await Vendor.start(port);
  context.onTestFinished(() => vendor.close());
  const config = await lost.file("berth.yaml", JSON.stringify({ registries: { [vendor.host]: { insecure: true } } }));
  await lost.berth("up", "--isolated", "--host-port", String(port), "--config", config);
  const web = await WebProject.create(lost, "kept");
  const expectCopyRuns = await keepDormant(lost, vendor, web.name);
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
  await web.apply({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" }, spec: claim });
  const template = web.template(
    { volumeMounts: [{ name: "data", mountPath: "/www/data" }] },
    { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] },
  );
  const spec = { replicas: 1, selector: { app: "web" }, template };
  await web.apply({ apiVersion: "apps.openshift.io/v1", kind: "DeploymentConfig", metadata: { name: "web" }, spec });
  await web.oc("expose", "dc/web", `--port=${WEB_PORT}`);
  await web.oc("expose", "service/web", "--hostname=kept.example.test");
  await web.oc("rollout", "status", "dc/web");
  const inPod = (site: Site, command: string) => site.oc("exec", "-n", web.name, "dc/web", "--", "sh", "-c", command);
  await inPod(lost, "umask 077 && printf precious >/www/data/note");
  await mkdir(lost.data.path(...hostPath));
  await writeFile(lost.data.path(...hostPath, "local"), "on the node");

  const annotations = { "kubernetes.io/service-account.name": "default" };
  const type = "kubernetes.io/service-account-token";
  await web.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "ci", annotations }, type });
  const accountToken = async (site: Site) =>
    atob(await site.oc("get", "-n", web.name, "secret/ci", "-o", "jsonpath={.data.token}"));
  const tokens = [await lost.berth("user", "add", "leaver"), await waitFor("a token", () => accountToken(lost))];

  await lost.berth("backup", "create", backup);
  const { token } = await lost.access();
  await lost.berth("down", "--delete");

  expect(await found.berth("backup", "restore", backup)).toContain("All users' tokens are ended (1)");
  await found.berth("fsck");
  await found.berth("up");
  const { router, token: restoredToken } = await found.access();
  const answers = (path: string, text: string) =>
    waitFor(`${path} to answer`, async () => (await visit(router, `http://kept.example.test${path}`)).body === text);
  await answers("/", "v1");
  await answers("/data/note", "precious");
  await expectCopyRuns(found);
  expect(restoredToken).not.toBe(token);
  expect(await readFile(found.data.path(...hostPath, "local"), "utf8")).toBe("on the node");
  const logsIn = async (token: string) => (await found.run("oc", ["whoami", `--token=${token}`])).code === 0;
  expect(await Promise.all([token, ...tokens, await accountToken(found)].map(logsIn))).toEqual([
    false,
    false,
    false,
    true,
  ]);
  // Only its owner can write to it.
  await waitFor("the pod to write", () => inPod(found, "printf ' still' >>/www/data/note && echo done"));
  await answers("/data/note", "precious still");
  expect(await found.oc("get", "-n", web.name, "dc/web", "-o", "jsonpath={.status.latestVersion}")).toBe("1");

  // A cluster that is stopped is backed up too, and the folder goes on being used.
  await found.berth("down");
  await found.berth("backup", "create", backup);
  await lost.berth("backup", "restore", backup, "--keep-tokens");
  const signingKey = ({ data }: Site) => readFile(data.path("cluster", "pki", "service-accounts.key"), "utf8");
  expect(await signingKey(lost)).toBe(await signingKey(found));
  expect((await stat(lost.data.path("cluster", "etcd", "member", "snap", "db"))).size).toBeGreaterThan(0);

  // With no cluster of its own, the store serves alone, and may prune.
  const alone = await newSite(context);
  await alone.berth("backup", "restore", backup, "--new-cluster");
  await (await serve(context, alone)).client.pull(`${web.name}/web`, "latest");
  await alone.berth("prune", "images", "--confirm");
});

sharedStoreTest("a store that is being pushed to and pruned moves to PostgreSQL and S3, and back", async (context) => {
  const [postgres, s3, upstream] = await Promise.all([TestPostgres.start(), TestS3.start(), MockRegistry.start()]);
  context.onTestFinished(() => Promise.all([postgres.destroy(), s3.destroy(), upstream.close()]));
  const [small, large, again] = [await newSite(context), await newSite(context), await newSite(context)];
  const first = await serve(context, small);
  await first.newProject("team");
  const kept = await first.client.push("team/app", newImage([randomLayer(PART_BYTES + 1)]), "v1");

  await whileChurning(first, () => small.berth("backup", "create", join(small.scratch, "backup")));
  const registries = { [upstream.host]: { insecure: true } };
  const storage = { store: { url: postgres.url }, blobs: { s3: s3.settings() } };
  const config = await large.file("config.yaml", JSON.stringify({ ...storage, registries }));
  await large.berth("backup", "restore", join(small.scratch, "backup"), "--config", config);
  await large.berth("fsck");
  const second = await serve(context, large, "--config", config);
  expect(await second.client.pull("team/app", "v1")).toBe(kept.digest);

  // What is pulled through is copied into the bucket.
  const objects = (await s3.objects(storage.blobs.s3)).length;
  const imported = await publish(upstream, "lib:v1", await imageOf("from elsewhere"));
  await large.oc("import-image", "-n", "team", "imported:v1", `--from=${upstream.host}/lib:v1`, "--confirm");
  expect(await second.client.pull("team/imported", "v1")).toBe(imported);
  await waitFor("the copy", async () => (await s3.objects(storage.blobs.s3)).length === objects + 2);
  upstream.intercept = (_, response) => response.writeHead(404).end();
  await large.berth("fsck");

  await whileChurning(second, () => large.berth("backup", "create", join(large.scratch, "backup")));
  await again.berth("backup", "verify", join(large.scratch, "backup"));
  await again.berth("backup", "restore", join(large.scratch, "backup"));
  await again.berth("fsck");
  const third = await serve(context, again);
  expect(await third.client.pull("team/app", "v1")).toBe(kept.digest);
  expect(await third.client.pull("team/imported", "v1")).toBe(imported);
});

/** Meanwhile, images keep coming and being removed for good. */
async function whileChurning({ client, connection }: ServerProcess, work: () => Promise<unknown>): Promise<void> {
  const kube = new KubeClient({ ...connection, server: connection.url });
  const everything = { confirm: true, keepYoungerThan: "0" };
  let [isDone, removed] = [false, 0];
  async function churn(): Promise<void> {
    for (let round = 0; round < 500 && !(isDone && removed > 0); round++) {
      await client.push("team/churn", newImage(), "latest");
      await ask(kube, ImagePrunes, { ...everything, keepTagRevisions: 1 });
      removed += (await ask(kube, TrashPrunes, everything)).pruned.length;
    }
  }
  const finish = () => {
    isDone = true;
  };
  await Promise.all([churn(), work().finally(finish)]).finally(() => kube.close());
  expect(removed).toBeGreaterThan(0);
}
