import { keyOf } from "#core/kinds/objects";
import { SECOND } from "#core/support/duration";
import type { BriefFinding } from "#services/diagnose/brief";
import { explainFailure } from "#services/diagnose/failure";
import { DEFAULT_DEADLINE_SECONDS, DEFAULT_TIMEOUT_SECONDS, paramsOf } from "../config/spec.ts";
import { type Draft, shortened } from "./draft.ts";
import type { Fault } from "./faults.ts";
import { ANNOTATIONS } from "./names.ts";
import { nudgeIfRefused } from "./nudge.ts";
import { tellingLogOf } from "./pods.ts";
import { lastGoodOf } from "./revision.ts";
import type { Situation } from "./situation.ts";
import type { Stage } from "./stage.ts";
import { stagesOf } from "./strategies.ts";

// The life of one rollout: its start, its stages and their clocks, and its end.

/** Starts from the first stage: a new revision, or one that `oc rollout retry` set back to New. */
export function begin(draft: Draft): void {
  const { revision, situation, journal } = draft;
  const cause = journal.attempt > 0 ? "retried by hand" : (situation.config.status?.details?.message ?? "no cause");
  const how = `${revision.spec.strategy?.type ?? "Rolling"} strategy, ${cause}`;
  restart(draft);
  Object.assign(journal, { retries: 0, finished: [] });
  draft.announce("Normal", "DeploymentCreated", `Rolling out ${revision.name} (${how})`);
}

/** Takes a failed rollout up again at the stage where it failed. */
export function retry(draft: Draft): void {
  restart(draft);
  draft.journal.retries++;
  draft.announce("Normal", "RolloutRetried", `Trying ${draft.revision.name} again (attempt ${draft.journal.attempt})`);
}

export function cancel(draft: Draft, reason = draft.annotations[ANNOTATIONS.reason] || "cancelled"): void {
  Object.assign(draft.annotations, { [ANNOTATIONS.cancelled]: "true", [ANNOTATIONS.reason]: reason });
  draft.enter("Failed");
  draft.announce("Normal", "RolloutCancelled", `Stopped rolling out ${draft.revision.name}: ${reason}`);
}

/** Runs the current stage once. */
export function advance(draft: Draft): void {
  const { revision, journal } = draft;
  const [stage, next] = stagesOf(revision.spec.strategy).filter(({ name }) => !journal.finished.includes(name));
  if (revision.available > journal.mostAvailable) {
    journal.mostAvailable = revision.available;
    draft.noteProgress();
  }
  nudgeIfRefused(draft);
  if (stage && !runStage(draft, stage)) return;
  if (stage) journal.finished.push(stage.name);
  draft.noteProgress();
  if (next) return;

  draft.enter("Complete");
  delete draft.annotations[ANNOTATIONS.lastLogLines];
  draft.tell(`${revision.name} successfully rolled out`);
}

/** Says whether the stage is over and the rollout may go on. */
function runStage(draft: Draft, stage: Stage): boolean {
  const outcome = stage.run(draft);
  if (outcome.is === "finished") return true;
  const fault = outcome.is === "busy" ? undefined : outcome.by;
  if (fault?.of === "infrastructure") {
    waitOut(draft, fault);
    return false;
  }
  if (draft.journal.waiting) draft.noteProgress();

  const { journal, revision, situation } = draft;
  const { activeDeadlineSeconds: deadline = DEFAULT_DEADLINE_SECONDS } = revision.spec.strategy ?? {};
  const { timeoutSeconds: timeout = DEFAULT_TIMEOUT_SECONDS } = paramsOf(revision.spec.strategy);
  const secondsSince = (time: number) => (situation.now - Math.max(time, situation.inContactSince)) / SECOND;

  if (fault && (outcome.is === "failed" || secondsSince(journal.advancedAt) >= timeout)) {
    const message = outcome.is === "failed" ? fault.message : `no progress for ${timeout} s: ${fault.message}`;
    if (stage.onFailure === "ignore") {
      draft.announce("Warning", "HookFailed", `Ignoring a failure of ${fault.message}`);
      return true;
    }
    // A hook that never got to run has not asked for anything.
    fail(draft, message, fault, stage.onFailure === "abort" && outcome.is === "failed");
  } else if (secondsSince(journal.startedAt) >= deadline) {
    fail(draft, `not finished within the deadline of ${deadline} s${fault ? `: ${fault.message}` : ""}`, fault, false);
  }
  return false;
}

function waitOut(draft: Draft, { reason, message, pod }: Fault): void {
  const { journal, situation, revision } = draft;
  // This server is the registry. Now that it is back, a new pod pulls at once, where the kubelet may wait minutes.
  const isFromOutage = Date.parse(pod?.metadata?.creationTimestamp ?? "") < situation.inContactSince;
  if (pod && reason === "RegistryUnavailable" && isFromOutage) draft.first({ do: "deletePod", pod });
  if (journal.waiting?.reason === reason) return;
  journal.waiting = { since: journal.waiting?.since ?? situation.now, reason, message: shortened(message) };
  draft.announce("Warning", "RolloutWaiting", `${revision.name} is waiting, with its time-out stopped: ${message}`);
}

function fail(draft: Draft, message: string, fault: Fault | undefined, aborted: boolean): void {
  const { revision, situation, journal } = draft;
  const good = lastGoodOf(situation.revisions);
  draft.enter("Failed");
  draft.quoting = fault?.pod && tellingLogOf(fault.pod);
  delete draft.annotations[ANNOTATIONS.lastLogLines];
  const finding = findingOn(situation, message, fault);
  journal.failure = { at: situation.now, message: shortened(message), aborted, pod: draft.quoting?.pod, finding };
  draft.announce("Warning", "RolloutFailed", `${revision.name} failed: ${message}`);
  if (good) draft.tell(`Returning to ${good.name}`);
}

function findingOn({ config, podEvents }: Situation, message: string, fault: Fault | undefined): BriefFinding {
  const { namespace, name } = keyOf(config);
  const pod = fault?.pod;
  return explainFailure({
    namespace,
    workload: `dc/${name}`,
    messages: [message],
    objects: pod ? [pod, podEvents.get(keyOf(pod).name)] : [],
    otherwise: fault?.reason === "Crashed" ? "crash-loop" : "rollout-failed",
  });
}

function restart(draft: Draft): void {
  const { journal, situation, revision } = draft;
  draft.enter("Running");
  journal.attempt++;
  journal.failure = undefined;
  journal.mostAvailable = revision.available;
  journal.startedAt = journal.advancedAt = situation.now;
}
