import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { outputOf } from "#core/support/subprocess";
import { scratchFolder } from "#core/support/testing/scratch";
import { nodeSetupScript } from "./node-setup.ts";

test("it follows the registry's names and certificate, and leaves other registries' folders alone", async () => {
  const root = scratchFolder();
  const hosts = join(root, "hosts");
  await mkdir(join(hosts, "docker.io"), { recursive: true });
  async function runOnce(certificate, ...names) {
    await writeFile(join(root, "ca.crt"), certificate);
    const script = `sleep() { exit; }\n${nodeSetupScript({ hosts, trust: root, done: join(root, "done") })}`;
    await outputOf("sh", ["-c", script, "sh", ...names], { env: { HOSTS_TOML: `for ${certificate}` } });
  }

  await runOnce("first", "kept.test:5000", "dropped.test");
  await runOnce("second", "kept.test:5000", "[::1]:5000");
  expect((await readdir(hosts)).sort()).toEqual(["[::1]:5000", "docker.io", "kept.test:5000"]);
  const read = (file) => readFile(join(hosts, "kept.test:5000", file), "utf8");
  expect([await read("ca.crt"), await read("hosts.toml")]).toEqual(["second", "for second"]);
});
