import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { script } from "#core/support/shell";
import { waitFor } from "#core/support/wait";
import { freePort } from "#operations/cluster/testing/free-port";
import { NO_CLUSTER } from "../../support/machine.ts";
import { Site } from "../../support/site.ts";

let site: Site;
beforeEach(async () => {
  site = await Site.create();
});
afterEach(() => site.destroy());

const refusal = (code: number, text: string) => ({ code, stderr: expect.stringContaining(text) });
const up = (...flags: string[]) => site.run("berth", ["up", "--isolated", ...flags]);

test("a wrong flag is named, with the nearest right one", async () => {
  expect(await up("--host-prot", "5001")).toMatchObject(refusal(2, "Did you mean --host-port?"));
  expect(await up("--nodes", "0")).toMatchObject(refusal(2, "a whole number from 1"));
  expect(existsSync(site.data.root)).toBe(false);
});

test("a wrong configuration key is named, with the nearest right one", async () => {
  const config = await site.file("berth.yaml", "images: {sandbx: example.test/pause}");
  expect(await up("--config", config)).toMatchObject(refusal(2, 'unknown key "sandbx". Did you mean "sandbox"?'));
  expect(existsSync(site.data.root)).toBe(false);
});

test("down --delete refuses a directory that Berth did not make", async () => {
  await mkdir(join(site.data.root, "logs"), { recursive: true });
  await writeFile(join(site.data.root, "logs", "mine.log"), "");
  expect(await site.run("berth", ["down", "--delete"])).toMatchObject(refusal(1, "Berth did not make"));
  expect(await readdir(site.data.root, { recursive: true })).toEqual(["logs", "logs/mine.log"]);
});

test("node add says that there is no cluster", async () => {
  expect(await site.run("berth", ["node", "add"])).toMatchObject(refusal(1, "start it with `berth up`"));
  expect(existsSync(site.data.root)).toBe(false);
});

describe.skipIf(NO_CLUSTER)("up", () => {
  test("refuses a mount that does not exist", async () => {
    const config = await site.file("berth.yaml", "mounts: [{host: missing}]");
    expect(await up("--config", config)).toMatchObject(refusal(2, `cannot use ${join(site.scratch, "missing")}`));
  });

  test("refuses a data directory whose server runs alone, which down then stops", async () => {
    const serving = site.run("berth", ["serve", "--port", String(await freePort())]);
    await waitFor("the server", async () => (await site.berth("status")).includes("Berth runs alone"));
    expect(await up()).toMatchObject(refusal(1, "`berth serve` is running alone"));
    await site.berth("down");
    expect(await serving).toMatchObject({ code: 0 });
  });

  test("fails fast when a part keeps crashing, naming the part, the cause and the log", async () => {
    const broken = script(
      '[ "$1" != --version ] || exec echo "etcd Version: 3.5.0"',
      "echo 'fatal: bad disk'",
      "exit 3",
    );
    await chmod(await site.file("etcd", broken), 0o755);
    const env = { PATH: `${site.scratch}:${process.env.PATH}` };

    const { code, stderr } = await site.run("berth", ["up", "--isolated"], { env, timeoutMs: 30_000 });
    expect(code).toBe(1);
    expect(stderr).toContain("etcd keeps failing: it exited with 3\n  cause: fatal: bad disk");
    expect(stderr).toContain(`log: ${site.data.path("logs", "etcd.log")}`);
    expect(await site.run("berth", ["status"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("not verified"),
    });
  });
});
