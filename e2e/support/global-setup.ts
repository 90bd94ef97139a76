import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { reportCrashes, reportTimeouts } from "./crash-report.ts";
import { Site } from "./site.ts";

declare module "vitest" {
  export interface ProvidedContext {
    /** The folder that has a folder for each shared cluster. */
    sharedRoot: string;
  }
}

/** Shared clusters are started by the first file that needs one, and outlive it. This ends them. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const root = await mkdtemp(join(tmpdir(), "berth-e2e-"));
  project.provide("sharedRoot", root);
  return async () => {
    const sites = (await readdir(root)).map((folder) => new Site(join(root, folder, "data")));
    for (const site of sites) await Promise.all([reportCrashes(site), reportTimeouts(site)]);
    await Promise.all(sites.map((site) => site.destroy()));
    await rm(root, { recursive: true });
  };
}
