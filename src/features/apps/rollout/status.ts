import { conditionOf, withTransitionTime } from "#core/kinds/conditions";
import { sum } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import type { ConfigCondition, ConfigStatus } from "../config/schema.ts";
import { imageTriggersOf, latestVersionOf, rollingBounds } from "../config/spec.ts";
import { containerWithoutImage } from "../triggers/cause.ts";
import type { TriggerProblem } from "../triggers/images.ts";
import { revisionName } from "./naming.ts";
import type { Revision } from "./revision.ts";
import { retryTimeOf } from "./settle.ts";
import type { RolloutSituation } from "./situation.ts";
import { latestRevisionOf, pendingCauseOf } from "./step.ts";

type ConditionValue = Pick<ConfigCondition, "status" | "reason" | "message">;

/** `refusal` is why the cluster would not take a write of a revision in this pass. */
export function statusOf(situation: RolloutSituation, problems: TriggerProblem[], refusal?: string): ConfigStatus {
  const { config, revisions, now } = situation;
  const latest = latestRevisionOf(situation);
  const total = (count: (revision: Revision) => number | undefined) => sum(revisions.map((one) => count(one) ?? 0));
  const availableReplicas = total(({ rc }) => rc.status?.availableReplicas);
  const values = {
    Available: availability(situation, availableReplicas),
    Progressing: progress(situation, refusal),
    TriggersResolved: triggerCondition(problems),
  };
  const conditions = Object.entries(values).flatMap(([type, value]) => {
    const before = conditionOf(config, type);
    return value ? dated({ type, ...value }, before, timestamp(now)) : [];
  });
  return {
    latestVersion: latestVersionOf(config),
    observedGeneration: config.metadata?.generation,
    details: config.status?.details,
    replicas: total(({ present }) => present),
    updatedReplicas: latest?.present ?? 0,
    readyReplicas: total(({ rc }) => rc.status?.readyReplicas),
    availableReplicas,
    unavailableReplicas: Math.max(0, total(({ replicas }) => replicas) - availableReplicas),
    conditions,
    finding: latest?.phase === "Failed" && !latest.cancelled ? latest.journal.failure?.finding : undefined,
  };
}

function availability({ config: { spec } }: RolloutSituation, available: number): ConditionValue {
  const wanted = spec.replicas ?? 0;
  const spare = spec.strategy?.type === "Rolling" ? rollingBounds(spec.strategy, wanted).unavailable : 0;
  return available > 0 && available >= wanted - spare
    ? { status: "True", message: "Deployment config has minimum availability." }
    : { status: "False", message: "Deployment config does not have minimum availability." };
}

/** `oc rollout status` ends on this condition's reason, so it speaks of the latest revision only if no other is due. */
function progress(situation: RolloutSituation, refusal: string | undefined): ConditionValue | undefined {
  const { config } = situation;
  const latest = latestRevisionOf(situation);
  if (latest && !pendingCauseOf(situation)) return progressOfRevision(latest, situation.revisions, refusal);

  const blank = containerWithoutImage(config.spec);
  if (config.spec.paused) {
    return { status: "Unknown", reason: "DeploymentConfigPaused", message: "deployment config is paused" };
  }
  if (blank) {
    const isTriggered = imageTriggersOf(config.spec).some(({ containerNames }) => containerNames.includes(blank));
    const message = `container "${blank}" has no image${isTriggered ? " from its trigger yet" : ", and no trigger"}`;
    return { status: "Unknown", reason: "WaitingForImage", message };
  }
  if (refusal) return { status: "False", reason: "ReplicationControllerCreateError", message: refusal };
  if (latestVersionOf(config) === 0) return undefined;
  const next = revisionName(config.metadata?.name, latestVersionOf(config) + (latest ? 1 : 0));
  return { status: "Unknown", message: `replication controller "${next}" is about to be created` };
}

function progressOfRevision(latest: Revision, revisions: readonly Revision[], refusal?: string): ConditionValue {
  const subject = `replication controller "${latest.name}"`;
  const { waiting, failure } = latest.journal;
  if (latest.phase === "Complete") {
    const message = `${subject} successfully rolled out`;
    return { status: "True", reason: "NewReplicationControllerAvailable", message };
  }
  if (latest.phase === "Failed" && latest.cancelled) {
    return { status: "False", reason: "RolloutCancelled", message: `rollout of ${subject} was cancelled` };
  }
  if (latest.phase === "Failed") {
    const cause = failure ? `: ${failure.message}` : "";
    const retryNote = retryTimeOf(latest, revisions) === undefined ? "" : "; it will be tried again";
    const message = `${subject} has failed progressing${cause}${retryNote}`;
    return { status: "False", reason: "ProgressDeadlineExceeded", message };
  }
  if (refusal) return { status: "Unknown", reason: "ReplicationControllerUpdateError", message: refusal };
  if (waiting) {
    return { status: "Unknown", reason: "WaitingForInfrastructure", message: `${subject} waits: ${waiting.message}` };
  }
  // The log's first line only announces the rollout.
  if (latest.phase === "New" ? latest.journal.told === 0 : latest.journal.told === 1) {
    return { status: "True", reason: "NewReplicationControllerCreated", message: `created new ${subject}` };
  }
  return { status: "True", reason: "ReplicationControllerUpdated", message: `${subject} is progressing` };
}

function triggerCondition(problems: TriggerProblem[]): ConditionValue | undefined {
  const message = problems.map((problem) => problem.message).join("; ");
  return problems[0] && { status: "False", reason: problems[0].reason, message };
}

/** A condition that says what it said before keeps its times, so that a config at rest is never written. */
function dated(condition: ConfigCondition, before: ConfigCondition | undefined, now: string): ConfigCondition {
  const sameStatus = before?.status === condition.status;
  if (sameStatus && before.reason === condition.reason && before.message === condition.message) return before;
  return withTransitionTime({ ...condition, lastUpdateTime: now }, before, now);
}
