import { appendFileSync, closeSync, existsSync, openSync } from "node:fs";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, type TestContext, test } from "vitest";
import { blobFile } from "#core/store/file-blob-store";
import { ESSENTIAL } from "#core/store/group-commit";
import { ObjectTable } from "#core/store/objects";
import { Store } from "#core/store/store";
import { NO_POSTGRES, TestPostgres } from "#core/store/testing/test-postgres";
import { unlessDiskFull } from "#core/support/errors";
import { outputOf } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { logPath } from "#operations/cluster/logs";
import { startStandaloneServer } from "#operations/cluster/standalone-server";
import { runningServer, stopServer } from "#runtime/config/process";
import { newImage, randomLayer } from "#services/registry/testing/wire-client";
import { NO_CLUSTER } from "../support/machine.ts";
import { ServerProcess } from "../support/server-process.ts";
import { Site } from "../support/site.ts";

const MIB = 1024 * 1024;
const FORMAT_5 = fileURLToPath(new URL("../../src/operations/backup/fixtures/format-5.tar.gz", import.meta.url));

/** A site on a small disk of its own. Once that is filled, it loses whatever is freed, until `makeRoom`. */
async function smallDisk({ onTestFinished }: TestContext) {
  const site = await Site.create();
  const folder = site.data.root;
  const others = join(folder, "others");
  await mkdir(folder);
  await outputOf("mount", ["-t", "tmpfs", "-o", "size=64m,nr_inodes=600", "tmpfs", folder]);
  let filling: NodeJS.Timeout | undefined;
  let files = 0;
  onTestFinished(async () => {
    clearInterval(filling);
    await outputOf("umount", ["--lazy", folder]);
    await rm(site.scratch, { recursive: true });
  });

  const zeros = Buffer.alloc(MIB);
  const take = {
    bytes: () => appendFileSync(join(others, "log"), zeros),
    inodes: () => closeSync(openSync(join(others, `${files++}`), "w")),
  };
  function takeAll(what) {
    try {
      for (;;) take[what]();
    } catch (error) {
      unlessDiskFull(error);
    }
  }

  async function fill(what = "bytes") {
    await mkdir(others, { recursive: true });
    takeAll(what);
    clearInterval(filling);
    filling = setInterval(takeAll, 50, what);
  }

  async function makeRoom() {
    clearInterval(filling);
    await rm(others, { recursive: true });
  }

  async function serve(...flags: string[]) {
    const server = await ServerProcess.start(site.data, flags);
    onTestFinished(async () => void (await server.stop()));
    return server;
  }

  async function prune() {
    await site.berth("prune", "images", "--keep-younger-than=0s", "--keep-tag-revisions=0", "--confirm");
    await site.berth("prune", "trash", "--keep-younger-than=0s", "--confirm");
  }
  return { site, fill, makeRoom, serve, prune };
}

async function pushAndPrune(context: TestContext, what: string, config = "{}") {
  const { expect } = context;
  const { site, fill, makeRoom, serve, prune } = await smallDisk(context);
  const flags = ["--config", await site.file("config.yaml", config)];
  let server = await serve(...flags);
  await server.newProject("shop");
  const images = [];
  for (const tag of ["a", "b", "kept"])
    images.push(await server.client.push("shop/app", newImage([randomLayer(MIB)]), tag));

  for (const [tag, signal] of [
    ["a", "SIGKILL"],
    ["b", "SIGTERM"],
  ]) {
    await fill(what);
    await server.stop(signal);
    await fill(what);
    server = await serve(...flags);
    expect(await server.client.pull("shop/app", "kept")).toBe(images.at(-1).digest);
    await expect(server.client.push("shop/app", newImage())).rejects.toMatchObject({
      answer: { status: 507, message: expect.stringContaining("disk is full") },
    });
    await site.oc("delete", "istag", "-n", "shop", `app:${tag}`);
    const layer = blobFile(site.data.path("store"), images.shift().blobs.at(-1).digest);
    expect(existsSync(layer)).toBe(true);
    await prune();
    expect(existsSync(layer)).toBe(false);
  }

  await makeRoom();
  await server.client.push("shop/app", newImage(), "later");
  expect((await server.client.json("shop/app/tags/list")).tags).toEqual(["kept", "later"]);
  await site.berth("backup", "create", join(site.scratch, "backup"), ...flags);
  expect(await site.berth("fsck")).toContain("no problems");
}

describe.skipIf(NO_CLUSTER).concurrent("on a full disk", () => {
  test.for(["bytes", "inodes"])("with no %s, the server starts, serves pulls and prunes", (what, context) =>
    pushAndPrune(context, what),
  );

  test.skipIf(NO_POSTGRES)("it does so with its tables in PostgreSQL", async (context) => {
    const postgres = await TestPostgres.start();
    context.onTestFinished(() => postgres.destroy());
    await pushAndPrune(context, "bytes", `store: {url: "${postgres.url}"}`);
  });

  test("a store of an earlier format is served, and is migrated once there is room", async (context) => {
    const { expect } = context;
    const { site, fill, makeRoom, serve } = await smallDisk(context);
    await (await serve()).stop();
    for (const entry of ["store", "run"]) await rm(site.data.path(entry), { recursive: true });
    await outputOf("tar", ["-xzf", FORMAT_5, "--no-same-owner", "data/store", "data/run", "expected.json"], {
      cwd: site.scratch,
    });
    const { project, tags } = JSON.parse(await readFile(join(site.scratch, "expected.json"), "utf8"));
    await rm(site.data.path("store", "berth.db-shm"));
    await fill();

    const server = await serve();
    expect(await server.client.pull(`${project}/app`, "v1")).toBe(tags["app:v1"]);
    await expect(server.newProject("refused")).rejects.toThrow("disk is full");
    await makeRoom();
    await server.newProject("later");
    await waitFor("the server to be recorded", () => runningServer(site.data));
    await server.stop("SIGKILL");
    expect(await (await serve()).client.pull(`${project}/app`, "v1")).toBe(tags["app:v1"]);
    expect(await site.oc("get", "projects", "-o", "name")).toMatch(/^(?!.*refused).*later/s);
  });

  test("a server whose log is there goes on, and logs again when there is room", async (context) => {
    const { site, fill, makeRoom, serve } = await smallDisk(context);
    await (await serve()).stop();
    await fill();
    await startStandaloneServer(site.data, undefined);
    context.onTestFinished(async () => void (await stopServer(site.data)));
    await site.oc("new-project", "shop", "--skip-config-write");
    await makeRoom();
    await stopServer(site.data);
    await waitFor("the log", async () => (await readFile(logPath(site.data, "berth"), "utf8")).includes("stopped"));
  });

  test("other writes leave room for removals, and exactly those that were acknowledged are stored", async (context) => {
    const { expect } = context;
    const { site, fill } = await smallDisk(context);
    const open = () => Store.open(site.data.path("store", "berth.db"), Date.now, { reserve: true });
    const notes = new ObjectTable("notes");
    let store = await open();
    const put = (name, options?) =>
      store.write((tx) => notes.put(tx, { metadata: { name, annotations: { text: "x".repeat(50_000) } } }), options);
    await put("first");
    await fill();

    const putAll = async (prefix, options?) => {
      let count = 0;
      while (await put(`${prefix}-${count}`, options).catch(unlessDiskFull)) count++;
      return count;
    };
    const [ordinary, essential] = [await putAll("ordinary"), await putAll("essential", ESSENTIAL)];
    expect(Math.min(ordinary, essential)).toBeGreaterThan(10);
    await store.close();
    store = await open();
    expect(await notes.list(store.db)).toHaveLength(1 + ordinary + essential);
    await store.write(({ db }) => db.deleteFrom("objects").execute(), ESSENTIAL);
    await put("last", ESSENTIAL);
    await store.close();
  });
});
