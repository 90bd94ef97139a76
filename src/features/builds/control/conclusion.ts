import type { Pod } from "kubernetes-types/core/v1.js";
import { keyOf } from "#core/kinds/objects";
import type { BriefFinding } from "#services/diagnose/brief";
import { explainFailure } from "#services/diagnose/failure";
import { type Standing, withStanding } from "../phases.ts";
import type { BuildOutcome } from "../pod/order.ts";
import type { Build } from "../schema.ts";

const SNIPPET = { lines: 5, width: 120 };
const MAX_MESSAGE = 2000;

/** All that is known of a build at the moment that it ends. */
export interface Ending {
  standing: Standing;
  outcome?: BuildOutcome;
  /** The end of its log. */
  lastLines: string[];
  /** The last step that its log announces. */
  step?: string;
  pod?: Pod;
}

export function concluded(build: Build, ending: Ending, now: number): Build {
  const { standing, outcome, lastLines } = ending;
  const hasFailed = standing.phase === "Failed" || standing.phase === "Error";
  const message = hasFailed ? failureMessage(ending) : standing.message;
  const imageDigest = outcome?.phase === "Complete" ? outcome.digest : undefined;
  const snippet = lastLines.slice(-SNIPPET.lines).map((line) => line.slice(0, SNIPPET.width));
  return {
    ...build,
    spec: outcome?.commit ? { ...build.spec, revision: { type: "Git", git: outcome.commit } } : build.spec,
    status: {
      ...withStanding(build.status ?? {}, { ...standing, message }, now),
      cancelled: standing.phase === "Cancelled" || undefined,
      output: imageDigest ? { to: { imageDigest } } : {},
      stages: outcome?.stages,
      logSnippet: (hasFailed && snippet.join("\n")) || undefined,
      finding: hasFailed ? findingOn(build, ending) : undefined,
    },
  };
}

/** The message of every failed build is made here. */
function failureMessage({ standing: { message = "" }, step }: Ending): string {
  const place = step && !message.includes(step) ? ` It had reached the step "${step}".` : "";
  return (message + place).slice(0, MAX_MESSAGE);
}

function findingOn(build: Build, { standing, outcome, lastLines, pod }: Ending): BriefFinding {
  const { reason, message = "the build failed" } = standing;
  const { namespace, name } = keyOf(build);
  return explainFailure({
    namespace,
    workload: `build/${name}`,
    messages: [message, ...lastLines.slice(-SNIPPET.lines)],
    // What a pod that ran has to say is in the message already, without the names of the steps that went well.
    objects: pod && !outcome ? [pod] : [],
    otherwise: reason === "OutOfMemoryKilled" ? "out-of-memory" : "build-failed",
  });
}
