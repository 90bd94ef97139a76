import { keyOf } from "#core/kinds/objects";
import { SECOND } from "#core/support/duration";
import type { BriefFinding } from "#services/diagnose/brief";
import { explainFailure } from "#services/diagnose/failure";
import { DEFAULT_DEADLINE_SECONDS, DEFAULT_TIMEOUT_SECONDS, paramsOf } from "../config/spec.ts";
import { type RevisionDraft, shortened } from "./draft.ts";
import type { RolloutFault } from "./faults.ts";
import { ANNOTATIONS } from "./names.ts";
import { nudgeIfRefused } from "./nudge.ts";
import { failingLogOf } from "./pods.ts";
import { lastGoodOf } from "./revision.ts";
import type { RolloutSituation } from "./situation.ts";
import type { RolloutStage } from "./stage.ts";
import { stagesOf } from "./strategies.ts";

// The steps of one rollout: starting it, running its stages against their time-outs, and ending it.

/** Starts from the first stage: a new revision, or one that `oc rollout retry` set back to New. */
export function begin(draft: RevisionDraft): void {
  const { revision, situation, journal } = draft;
  const cause = journal.attempt > 0 ? "retried by hand" : (situation.config.status?.details?.message ?? "no cause");
  const how = `${revision.spec.strategy?.type ?? "Rolling"} strategy, ${cause}`;
  restart(draft);
  Object.assign(journal, { retries: 0, finished: [] });
  draft.recordEvent("Normal", "DeploymentCreated", `Rolling out ${revision.name} (${how})`);
}

/** Takes a failed rollout up again at the stage where it failed. */
export function retry(draft: RevisionDraft): void {
  const { revision, journal } = draft;
  restart(draft);
  journal.retries++;
  draft.recordEvent("Normal", "RolloutRetried", `Trying ${revision.name} again (attempt ${journal.attempt})`);
}

export function cancel(draft: RevisionDraft, reason = draft.annotations[ANNOTATIONS.reason] || "cancelled"): void {
  Object.assign(draft.annotations, { [ANNOTATIONS.cancelled]: "true", [ANNOTATIONS.reason]: reason });
  draft.enter("Failed");
  draft.recordEvent("Normal", "RolloutCancelled", `Stopped rolling out ${draft.revision.name}: ${reason}`);
}

/** Runs the current stage once. */
export function advance(draft: RevisionDraft): void {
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
  draft.log(`${revision.name} successfully rolled out`);
  draft.log("Success");
}

/** Runs a stage once, and returns whether it is over and the rollout may go on. */
function runStage(draft: RevisionDraft, stage: RolloutStage): boolean {
  const outcome = stage.run(draft);
  if (outcome.is === "finished") return true;
  const fault = outcome.is === "busy" ? undefined : outcome.by;
  if (fault?.of === "infrastructure") {
    waitForInfrastructure(draft, fault);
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
      draft.recordEvent("Warning", "HookFailed", `Ignoring a failure of ${fault.message}`);
      return true;
    }
    // Only a hook that ran and failed aborts. One that timed out before it ran does not.
    fail(draft, message, fault, stage.onFailure === "abort" && outcome.is === "failed");
  } else if (secondsSince(journal.startedAt) >= deadline) {
    fail(draft, `not finished within the deadline of ${deadline} s${fault ? `: ${fault.message}` : ""}`, fault, false);
  }
  return false;
}

function waitForInfrastructure(draft: RevisionDraft, { reason, message, pod }: RolloutFault): void {
  const { journal, situation, revision } = draft;
  // This server is the registry. Now that it is back, a new pod pulls at once, where the kubelet may wait minutes.
  const isFromOutage = Date.parse(pod?.metadata?.creationTimestamp ?? "") < situation.inContactSince;
  if (pod && reason === "RegistryUnavailable" && isFromOutage) draft.first({ do: "deletePod", pod });
  if (journal.waiting?.reason === reason) return;
  journal.waiting = { since: journal.waiting?.since ?? situation.now, reason, message: shortened(message) };
  draft.recordEvent("Warning", "RolloutWaiting", `${revision.name} is waiting, with its time-out stopped: ${message}`);
}

function fail(draft: RevisionDraft, message: string, fault: RolloutFault | undefined, aborted: boolean): void {
  const { revision, situation, journal } = draft;
  const good = lastGoodOf(situation.revisions);
  draft.enter("Failed");
  draft.quoting = fault?.pod && failingLogOf(fault.pod);
  delete draft.annotations[ANNOTATIONS.lastLogLines];
  const finding = findingOn(situation, message, fault);
  journal.failure = { at: situation.now, message: shortened(message), aborted, pod: draft.quoting?.pod, finding };
  draft.recordEvent("Warning", "RolloutFailed", `${revision.name} failed: ${message}`);
  if (good) draft.log(`Returning to ${good.name}`);
}

function findingOn({ config, podEvents }: RolloutSituation, message: string, fault?: RolloutFault): BriefFinding {
  const { namespace, name } = keyOf(config);
  const pod = fault?.pod;
  return explainFailure({
    namespace,
    workload: `dc/${name}`,
    messages: [message],
    objects: pod ? [pod, podEvents.get(keyOf(pod).name)?.at(-1)] : [],
    otherwise: fault?.reason === "Crashed" ? "crash-loop" : "rollout-failed",
  });
}

function restart(draft: RevisionDraft): void {
  const { journal, situation, revision } = draft;
  draft.enter("Running");
  journal.attempt++;
  journal.failure = undefined;
  journal.mostAvailable = revision.available;
  journal.startedAt = journal.advancedAt = situation.now;
}
