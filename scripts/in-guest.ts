// Runs the tests in e2e/guest, or a command, on Debian's kernel with cgroup v2, systemd and an NFS server, in a QEMU
// guest that has no network. It needs root, conda, and Debian's qemu-system-x86, mmdebstrap and e2fsprogs.
//
//   npm run build && npx tsx scripts/in-guest.ts [--suite trixie] [--minutes 60] [-- COMMAND]

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Failure } from "#core/support/errors";
import { executablesNamed } from "#operations/cluster/programs/installed";
import { ensureSystem, makeDisk } from "./guest/disks.ts";
import { QEMU, runInGuest } from "./guest/qemu.ts";

const GUEST_TESTS = ["node", "node_modules/vitest/vitest.mjs", "run", "--config", "e2e/guest/vitest.config.ts"];

const { values, positionals } = parseArgs({
  options: { suite: { type: "string", default: "trixie" }, minutes: { type: "string", default: "60" } },
  allowPositionals: true,
});
const minutes = Number(values.minutes);
const work = await mkdtemp(join(tmpdir(), "berth-guest-"));
try {
  if (!(minutes > 0)) throw new Failure("--minutes takes a positive number");
  if (!/^[a-z]+$/.test(values.suite)) throw new Failure("--suite takes the name of a Debian release, such as bookworm");
  if (process.getuid?.() !== 0 || process.arch !== "x64") throw new Failure("this needs root on an x86-64 machine");
  for (const name of [QEMU, "mmdebstrap", "mke2fs"]) {
    if ((await executablesNamed(name)).length === 0) throw new Failure(`${name} is not installed`);
  }

  const system = await ensureSystem(values.suite);
  const checkout = join(work, "checkout");
  await makeDisk(dirname(dirname(fileURLToPath(import.meta.url))), checkout);
  const command = positionals.length > 0 ? positionals : GUEST_TESTS;
  process.exitCode = await runInGuest({ system, checkout, command, minutes, work });
} catch (error) {
  if (!(error instanceof Failure)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
} finally {
  await rm(work, { recursive: true });
}
