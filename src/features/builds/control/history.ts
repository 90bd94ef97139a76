import { isOver, phaseOf } from "../phases.ts";
import type { Build, BuildConfigSpec } from "../schema.ts";

/** Those of a config's builds, given oldest first, that its history limits leave no room for. */
export function beyondHistory(spec: BuildConfigSpec, builds: Build[]): Build[] {
  const over = builds.filter(isOver).reverse();
  const complete = over.filter((build) => phaseOf(build) === "Complete");
  const failed = over.filter((build) => phaseOf(build) !== "Complete");
  const { successfulBuildsHistoryLimit = over.length, failedBuildsHistoryLimit = over.length } = spec;
  return [...complete.slice(successfulBuildsHistoryLimit), ...failed.slice(failedBuildsHistoryLimit)];
}
