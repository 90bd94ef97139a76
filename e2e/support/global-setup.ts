import type { TestProject } from "vitest/node";
import { freePort, NO_CLUSTER } from "./machine.ts";
import { sharedConfig } from "./shared-config.ts";
import { Site } from "./site.ts";

declare module "vitest" {
  export interface ProvidedContext {
    /** The data directory of the shared cluster. */
    sharedData: string;
    /** A free port on the host's loopback that the shared cluster reaches as host.berth.internal. */
    hostPort: number;
  }
}

/** Starts the one cluster that most tests share. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const site = await Site.create();
  const hostPort = await freePort();
  project.provide("sharedData", site.data.root);
  project.provide("hostPort", hostPort);
  const config = await site.file("shared.yaml", sharedConfig(hostPort));
  try {
    if (!NO_CLUSTER) await site.berth("up", "--isolated", "--host-port", String(hostPort), "--config", config);
  } catch (error) {
    // The error names a log, so the files stay.
    await site.run("berth", ["down"]);
    throw error;
  }
  return () => site.destroy();
}
