import { numberOf, POLICY_LABEL } from "../names.ts";
import { isOver, phaseOf } from "../phases.ts";
import type { Build } from "../schema.ts";

// Each build keeps the policy that its config had when it was made. `siblings` are the builds of the same config.

function policyOf({ metadata }: Build): string {
  return metadata?.labels?.[POLICY_LABEL] ?? "Serial";
}

/** The build that must end before this one starts. Only earlier ones count, so two can never both go ahead. */
export function predecessorOf(build: Build, siblings: Build[]): Build | undefined {
  const earlier = siblings.filter((other) => numberOf(other) < numberOf(build) && !isOver(other));
  return earlier.find((other) => policyOf(build) !== "Parallel" || policyOf(other) !== "Parallel");
}

/** The later build for whose sake this one is dropped. */
export function successorOf(build: Build, siblings: Build[]): Build | undefined {
  if (phaseOf(build) === "Running") return undefined;
  return siblings.findLast(
    (other) =>
      numberOf(other) > numberOf(build) &&
      policyOf(other) === "SerialLatestOnly" &&
      !isOver(other) &&
      !other.status?.cancelled,
  );
}
