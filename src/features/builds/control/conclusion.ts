import type { Pod } from "kubernetes-types/core/v1.js";
import { keyOf } from "#core/kinds/objects";
import type { BriefFinding } from "#services/diagnose/brief";
import { explainFailure } from "#services/diagnose/failure";
import { type BuildPhaseStatus, withPhase } from "../phases.ts";
import type { BuildOutcome } from "../pod/outcome.ts";
import type { Build } from "../schema.ts";

const SNIPPET = { lines: 5, width: 120 };
const MAX_MESSAGE = 2000;

/** All that is known of a build at the moment that it ends. */
export interface BuildEnd {
  phaseStatus: BuildPhaseStatus;
  outcome?: BuildOutcome;
  /** The end of its log. */
  lastLines: string[];
  /** The last step that its log announces. */
  step?: string;
  pod?: Pod;
}

export function concluded(build: Build, ending: BuildEnd, now: number): Build {
  const { phaseStatus, outcome, lastLines } = ending;
  const hasFailed = phaseStatus.phase === "Failed" || phaseStatus.phase === "Error";
  const message = hasFailed ? failureMessage(ending) : phaseStatus.message;
  const imageDigest = outcome?.phase === "Complete" ? outcome.digest : undefined;
  const snippet = lastLines.slice(-SNIPPET.lines).map((line) => line.slice(0, SNIPPET.width));
  return {
    ...build,
    spec: outcome?.commit ? { ...build.spec, revision: { type: "Git", git: outcome.commit } } : build.spec,
    status: {
      ...withPhase(build.status ?? {}, { ...phaseStatus, message }, now),
      cancelled: phaseStatus.phase === "Cancelled" || undefined,
      output: imageDigest ? { to: { imageDigest } } : {},
      stages: outcome?.stages,
      logSnippet: (hasFailed && snippet.join("\n")) || undefined,
      finding: hasFailed ? findingOn(build, ending) : undefined,
    },
  };
}

/** A failed build's message, with the step that it had reached. */
function failureMessage({ phaseStatus: { message = "" }, step }: BuildEnd): string {
  const place = step && !message.includes(step) ? ` It had reached the step "${step}".` : "";
  return (message + place).slice(0, MAX_MESSAGE);
}

function findingOn(build: Build, { phaseStatus, outcome, lastLines, pod }: BuildEnd): BriefFinding {
  const { reason, message = "the build failed" } = phaseStatus;
  const { namespace, name } = keyOf(build);
  return explainFailure({
    namespace,
    workload: `build/${name}`,
    messages: [message, ...lastLines.slice(-SNIPPET.lines)],
    // If the pod ran, its error is in the message already, and its report would add steps that went well.
    objects: pod && !outcome ? [pod] : [],
    otherwise: reason === "OutOfMemoryKilled" ? "out-of-memory" : "build-failed",
  });
}
