import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { image } from "#core/images/testing/content";
import { waitFor } from "#core/support/wait";
import { Team } from "#features/retention/testing/team";
import { compiled } from "#operations/cluster/commands";
import { Images } from "#services/streams/schemas";
import { Site } from "../support/site.ts";

/** Runs `berth serve`, and gives its project `default`. */
async function serve(site) {
  const server = spawn(process.execPath, [compiled("cli/main.js"), "serve", "--data", site.data.root, "--port", "0"], {
    stdio: "ignore",
  });
  const exited = once(server, "exit");
  const kill = async () => {
    server.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  const kube = await waitFor(
    "the server",
    async () => {
      const client = await site.kube();
      return (await client.list(Images)) && client;
    },
    { timeoutMs: 120_000 },
  );
  return { kill, team: new Team({ kube, registry: await site.registryClient(), data: site.data }, "default") };
}

async function newSite() {
  const site = await Site.create();
  onTestFinished(() => site.destroy());
  return site;
}

test("interrupted prune: a server that is killed in a prune loses nothing that it lists, and finishes later", async () => {
  const site = await newSite();
  const first = await serve(site);
  const streams = Array.from({ length: 10 }, (_, at) => `app-${at}`);
  const versionsOf = (stream) => ["old", "new"].map((age) => image(["base", `${age} ${stream}`]));
  for (const stream of streams) for (const one of versionsOf(stream)) await first.team.inStream(stream).push(one, "v1");

  const pruning = first.team.prune().catch(() => undefined);
  await waitFor("the first image to go", async () => !(await first.team.isLive(versionsOf("app-0")[0])), {
    intervalMs: 0,
  });
  await first.kill();
  await pruning;

  const { team } = await serve(site);
  await team.emptyTrash();
  for (const stream of streams) {
    for (const one of versionsOf(stream)) {
      const isListed = await team.isLive(one);
      expect(await team.inStream(stream).pull(one)).toBe(isListed ? one.digest : undefined);
    }
  }
  await team.collect();
  const { items } = await team.server.kube.list(Images);
  expect(items.map(({ metadata }) => metadata.name)).toEqual(
    streams.map((stream) => versionsOf(stream)[1].digest).sort(),
  );
  expect([await team.isOnDisk("old app-9"), await team.isOnDisk("new app-9")]).toEqual([false, true]);
});

test("the commands prune, tell who did it, restore and destroy", async () => {
  const site = await newSite();
  const { team } = await serve(site);
  const app = await team.push(image(["a secret"]), "prod");
  await site.oc("tag", "-n", "default", "-d", "app:prod");

  const pruned = await site.run("berth", [
    "prune",
    "images",
    "--keep-younger-than=0s",
    "--all=false",
    "--registry-url=x",
    "--confirm=true",
  ]);
  expect(pruned).toMatchObject({ code: 0, stderr: expect.stringContaining("--registry-url has no effect") });
  expect(pruned.stdout).toContain("Moved 1 image to the trash");
  expect(await site.berth("history", "default/app:prod")).toMatch(
    /tag deleted +prod +sha256:\w+ +admin +api\n.*image pruned/,
  );
  expect(await site.berth("restore", "-n", "default", "app:prod")).toContain("Restored the tag default/app:prod");

  await team.hold(app);
  expect(await site.run("berth", ["images", "delete", app.digest])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("ImageHold"),
  });
  expect(await team.pull("prod")).toBe(app.digest);
  expect(await site.berth("images", "delete", app.digest, "--force")).toContain("Destroyed");
  expect([await team.pull(app), await team.isOnDisk("a secret")]).toEqual([undefined, false]);
});
