import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { runProgram } from "#core/support/subprocess";
import { urlOf, visit } from "#features/routes/visit";
import { compiled } from "#operations/cluster/commands";
import { eventually } from "../../support/eventually.ts";
import { NO_CLUSTER } from "../../support/machine.ts";
import { saveLayout } from "../../support/oci-layout.ts";
import { ServerProcess } from "../../support/server-process.ts";
import { Site } from "../../support/site.ts";
import { webImage } from "../../support/web-app.ts";

const AS_USER = ["--import", "data:text/javascript,process.getuid = () => 1000"];

async function newSite() {
  const site = await Site.create("it's data");
  onTestFinished(() => site.destroy());
  return site;
}

/** What `npm start -- --isolated` runs once the packages are installed. */
function start(site, nodeFlags = []) {
  return runProgram(process.execPath, [...nodeFlags, compiled("cli/start.js"), "--isolated", "--data", site.data.root]);
}

describe("npm start", () => {
  test.skipIf(NO_CLUSTER)(
    "plays the story on a cluster, once, and a further commit reaches dev but not prod",
    { timeout: 480_000 },
    async () => {
      const site = await newSite();
      const { code, stdout, stderr } = await start(site);
      expect(code, stderr).toBe(0);
      expect(stdout).toContain("held by DeploymentConfig prod/app");
      expect(stdout).toContain("app-1 built it on nodejs");
      expect(stdout).toContain("Removed 1 image for good");
      expect(stdout).toMatch(
        /node2 pulled the image.*prod answers at http:\/\/app-prod\.apps\.localhost:\d+\/ with: Hello from version 2.* down --data/s,
      );

      expect((await start(site)).stdout).toContain("The sample was played before");

      const repository = site.data.path("git", "app");
      const server = join(repository, "server.js");
      await writeFile(server, (await readFile(server, "utf8")).replace("version 3", "my own commit"));
      await site.must("git", ["-C", repository, "commit", "-am", "My own version"]);
      const { router } = await site.access();
      const page = async (project) => (await visit(router, urlOf(router, `app-${project}.apps.localhost`))).body;
      await eventually(() => page("dev")).toBe("Hello from my own commit\n");
      expect([await page("test"), await page("prod")]).toEqual(["Hello from version 2\n", "Hello from version 2\n"]);
    },
  );

  test("with no root says so, and serves oc, skopeo and prune alone", async () => {
    const site = await newSite();
    const { code, stdout, stderr } = await start(site, AS_USER);
    expect(code, stderr).toBe(0);
    expect(stderr).toContain("No cluster can run here");
    expect(stdout).toContain("Removed 2 images for good");

    const script = `${await site.berth("env")}\nberth holds && printf '%s\\n' "$BERTH_DATA" "$BERTH_REGISTRY"`;
    const [holds, data, registry] = (await runProgram("sh", ["-c", script])).stdout.split("\n");
    expect([holds, data]).toEqual(["No holds.", site.data.root]);

    await site.oc("new-project", "mine");
    const image = await webImage("mine");
    await site.skopeo("copy", await saveLayout(image, join(site.scratch, "in")), `docker://${registry}/mine/web:v1`);
    await site.oc("tag", "web:v1", "web:stable");
    await site.oc("tag", "-d", "web:v1");
    expect(await site.oc("get", "is")).toMatch(/web .* stable /);
    const prune = ["prune", "images", "-n", "mine", "--keep-younger-than=0s", "--confirm"];
    expect(await site.berth(...prune)).toContain("tagged as mine/web:stable");
    await site.skopeo("copy", `docker://${registry}/mine/web:stable`, `dir:${join(site.scratch, "out")}`);
    await site.oc("tag", "-d", "web:stable");
    expect(await site.berth(...prune)).toContain("Moved 1 image to the trash");

    await site.berth("down");
    expect((await site.run("berth", ["holds"])).stderr).toContain("cannot reach");
  });

  test.skipIf(NO_CLUSTER)("after sudo, tells the user how to use what runs, or how to resume it", async () => {
    const site = await newSite();
    const server = await ServerProcess.start(site.data);
    const berth = (command) =>
      runProgram(process.execPath, [...AS_USER, compiled("cli/main.js"), command, "--data", site.data.root]);
    const [whileRunning, health] = await Promise.all([start(site, AS_USER), berth("status")]).finally(() =>
      server.stop(),
    );
    expect(health).toMatchObject({ code: 0, stdout: expect.stringMatching(/^berth +well$/m) });
    expect((await berth("status")).code).toBe(1);
    expect(whileRunning).toMatchObject({ code: 0, stdout: expect.stringMatching(/is running at .*sudo .* down/s) });
    expect((await berth("down")).stderr).toMatch(/^error: .*run this again with sudo\n$/);
    const afterwards = await start(site, AS_USER);
    expect(afterwards).toMatchObject({ code: 1, stderr: expect.stringContaining("only `sudo npm start` can resume") });
  });
});
