import type { Mode } from "#runtime/api/feature";

/** What Berth's users and groups start with in an installation. Names that start with `berth:` are the system's. */
export const INSTALLED_PREFIX = "berth.dev:";

/** A server has one if people sign in at its address, and use the whole API there. */
export interface FrontDoor {
  /** Put before the names of Berth's users and groups, so that none matches one of the cluster's own. */
  prefix: string;
}

export const NO_FRONT_DOOR = "in a cluster that Berth did not start, signing in needs berth install --front-door";

/** In an installation it publishes a cluster's API that may be private, so it must be asked for. */
export function frontDoorOf(mode: Mode, isAskedFor = false): FrontDoor | undefined {
  if (mode === "local" || mode === "alone") return { prefix: "" };
  return mode === "installed" && isAskedFor ? { prefix: INSTALLED_PREFIX } : undefined;
}
