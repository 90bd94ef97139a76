import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";

/** Gives a project's tests a TMPDIR that goes when the run ends, with what `oc`, SeaweedFS or a failed test left in it. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  // The name is short, since the paths of sockets are limited.
  const folder = await mkdtemp(join(tmpdir(), "berth-"));
  // As /tmp is, since PostgreSQL and some tests give up root.
  await chmod(folder, 0o1777);
  project.config.env = { ...project.config.env, TMPDIR: folder };
  return () => rm(folder, { recursive: true, force: true });
}
