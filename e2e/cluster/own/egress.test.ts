import { type ChildProcess, spawn } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { runProgram } from "#core/support/subprocess";
import { CLUSTER_PROGRAMS } from "#operations/cluster/programs/catalogue";
import { ensurePrograms } from "#operations/cluster/programs/ensure";
import { NO_CLUSTER } from "../../support/machine.ts";
import { Site } from "../../support/site.ts";
import { execIn, httpGet } from "../../support/web-app.ts";

const OUTSIDE = "192.0.2.10";
const MOCK = fileURLToPath(new URL("../../support/mock-outside.ts", import.meta.url));

// The only cluster that is not isolated. Its "host" is a network namespace with nothing in it but the mock.
describe.skipIf(NO_CLUSTER)("a cluster with a way out", () => {
  let site: Site;
  let mock: ChildProcess;
  const inPod = (command: string) => execIn(site, { project: "berth-system" }, command);

  beforeAll(async () => {
    await ensurePrograms(CLUSTER_PROGRAMS, console.error);
    site = await Site.create();
    const program = [process.execPath, "--import=tsx", MOCK, join(site.scratch, "resolv.conf"), OUTSIDE];
    mock = spawn("unshare", ["--net", "--mount", ...program], { stdio: ["ignore", "pipe", "inherit"] });
    await new Promise((resolve, reject) => mock.on("exit", reject).stdout?.once("data", resolve));
    site.through = ["nsenter", "--target", String(mock.pid), "--net", "--mount"];

    await site.berth("up");
    const image = `${INTERNAL_REGISTRY}/berth-system/probe`;
    await site.kubectl("run", "-n", "berth-system", "web", "--image", image, "--", "sleep", "600");
    await site.kubectl("wait", "-n", "berth-system", "pod/web", "--for=condition=Ready", "--timeout=2m");
  });

  afterAll(async () => {
    await site.destroy().finally(() => mock.kill());
  });

  test("a pod resolves an outside name and reaches its address", async () => {
    expect((await inPod("nslookup -type=a shop.example.test.")).stdout).toContain(`Address: ${OUTSIDE}`);
    expect((await inPod(httpGet(OUTSIDE, 80))).stdout).toContain("from outside");
  });

  test("a pod cannot reach the host's loopback", async () => {
    for (const alias of ["10.0.2.2", "10.77.0.2"]) {
      expect(await inPod(httpGet(alias, 81))).toMatchObject({ code: 1, stdout: "" });
    }
  });

  test("packets for pods and Services that do not exist stay inside", async () => {
    const enter = ["--target", String(await site.pidOf("supervisor")), "--net"];
    const routeTo = (address: string) => runProgram("nsenter", [...enter, "ip", "route", "get", address]);
    expect((await routeTo(OUTSIDE)).stdout).toContain("dev tap0");
    for (const address of ["10.128.99.9", "10.96.99.9"]) {
      expect((await routeTo(address)).stderr).toContain("No route to host");
    }
  });

  test("the way out comes back after its part is killed", async () => {
    process.kill(await site.pidOf("slirp4netns"), "SIGKILL");
    const fetched = async () => (await inPod(httpGet(OUTSIDE, 80))).stdout;
    await expect.poll(fetched, { timeout: 30_000 }).toContain("from outside");
  });
});
