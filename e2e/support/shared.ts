import { inject } from "vitest";
import { Site } from "./site.ts";

/** The isolated, one-node cluster that the global setup started. A test that changes it puts it back. */
export const shared = new Site(inject("sharedData"));

/** A free port on the host's loopback that `shared` reaches as host.berth.internal. */
export const sharedHostPort = inject("hostPort");
