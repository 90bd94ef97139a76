import { sh } from "#core/support/shell";
import type { BriefFinding } from "./brief.ts";
import { type Cause, isVague } from "./finding.ts";
import { diagnoseObjects } from "./index.ts";
import { forWorkload } from "./next-step.ts";
import { excerpt, sentence } from "./safe-text.ts";

/** A rollout or a build, at the moment that it fails. */
export interface Failed {
  namespace: string | undefined;
  /** As a command line names it: `dc/web`. */
  workload: string;
  /** What its controller says, each on one line, the verdict first. */
  messages: [string, ...string[]];
  /** Its pod with that pod's events, if it has one. */
  objects: unknown[];
  /** The cause, unless a deeper one shows. */
  otherwise: Cause;
}

/** The finding for its status. Its pods may soon be gone, so no step that it names needs them. */
export function explainFailure({ namespace, workload, messages, objects, otherwise }: Failed): BriefFinding {
  // The annotation tells the engine that these people use oc.
  const metadata = { namespace, name: workload, annotations: { "openshift.io/scc": "any" } };
  const statements = messages.map((message) => ({ kind: "Workload", metadata, status: { message } }));
  const found = diagnoseObjects([...objects, ...statements]).find(({ cause }) => !isVague(cause));
  const readLog = sh`oc -n ${namespace ?? ""} logs ${workload}`;
  if (!found) return { cause: otherwise, summary: sentence(excerpt(messages[0])), fix: readLog };
  const { cause, image, summary, fix } = found;
  return {
    cause,
    image: image ?? undefined,
    summary,
    fix: cause === "crash-loop" ? readLog : forWorkload(fix, workload),
  };
}
