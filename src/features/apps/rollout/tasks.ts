import type { Pod } from "kubernetes-types/core/v1.js";
import { containerStatusesOf } from "#core/kinds/pod-status";
import { formatStreamTag, streamTagOf } from "#core/kinds/stream-names";
import type { Hook } from "../config/schema.ts";
import type { HookName } from "../config/spec.ts";
import { type RevisionDraft, shortened } from "./draft.ts";
import { faultOfPod, faultOfRefusal, faultOfStopping, type RolloutFault } from "./faults.ts";
import { TASK_ATTEMPT } from "./names.ts";
import { hasEnded, isShuttingDown, tasksIn } from "./pods.ts";
import { BUSY, FINISHED, type RolloutStage, type StageOutcome } from "./stage.ts";
import { containerOf, customPod, hookPod } from "./task-pods.ts";

/** How the log and the faults speak of a task. */
interface TaskWords {
  title: string;
  /** The log's lines. Those of a hook are OpenShift's, since scripts wait for them. */
  running: string;
  succeeded: string;
  failed: string;
}

const CUSTOM_WORDS: TaskWords = {
  title: "the Custom strategy",
  running: "Running the Custom strategy's pod ...",
  succeeded: "The Custom strategy's pod has succeeded",
  failed: "The Custom strategy's pod has failed",
};

export function hookStage(name: HookName, hook: Hook): RolloutStage {
  const words = {
    title: `the ${name} hook`,
    running: `${name}: Running hook pod ...`,
    succeeded: `${name}: Success`,
    failed: `${name}: Failed`,
  };
  const { execNewPod, failurePolicy } = hook;
  return {
    name,
    onFailure: failurePolicy === "Retry" ? undefined : failurePolicy === "Ignore" ? "ignore" : "abort",
    run(draft) {
      if (!execNewPod) return tagImages(draft, name, hook);
      if (containerOf(draft.revision, execNewPod.containerName)) {
        return runPod(draft, words, hookPod(draft.revision, name, hook));
      }
      const message = `${words.title}: the template has no container "${execNewPod.containerName}"`;
      return { is: "failed", by: { of: "application", reason: "NoSuchContainer", message } };
    },
  };
}

export const customStage: RolloutStage = {
  name: "custom",
  run: (draft) => runPod(draft, CUSTOM_WORDS, customPod(draft.revision)),
};

function tagImages(draft: RevisionDraft, name: HookName, { tagImages = [], failurePolicy }: Hook): StageOutcome {
  const { refusal, config } = draft.situation;
  if (refusal) {
    const by: RolloutFault = {
      of: "application",
      reason: "TagRefused",
      message: `the ${name} hook failed: ${refusal}`,
    };
    return { is: failurePolicy === "Retry" ? "blocked" : "failed", by };
  }
  for (const tagging of tagImages) {
    const image = containerOf(draft.revision, tagging.containerName)?.image ?? "";
    const to = streamTagOf(tagging.to, config.metadata?.namespace);
    draft.first({ do: "tagImage", image, to });
    draft.log(`${name}: Tagged "${image}" into ${formatStreamTag(to)}`);
  }
  return FINISHED;
}

/** The pod has a fixed name and outlives its run, so its result is found again whenever the server was away. */
function runPod(draft: RevisionDraft, words: TaskWords, wanted: Pod): StageOutcome {
  const { title } = words;
  const { situation, journal } = draft;
  const blockedBy = (fault: RolloutFault, is: "blocked" | "failed" = "blocked"): StageOutcome => ({
    is,
    by: { ...fault, message: `${title}: ${fault.message}` },
  });
  const tasks = tasksIn(situation.pods);
  const pod = tasks.find(({ metadata }) => metadata?.name === wanted.metadata?.name);
  if (!pod) {
    if (situation.refusal) {
      const fault = faultOfRefusal(situation.refusal);
      // With no pod to inspect, only this Event shows the refusal before the time-out.
      const text = shortened(`Cannot run ${title}: ${fault.message}`);
      const isUnreported = fault.of === "application" && journal.story.at(-1)?.text !== text;
      if (isUnreported) draft.recordEvent("Warning", "FailedCreate", text);
      return blockedBy(fault);
    }
    // A task of a cancelled rollout may still be shutting down, and two migrations must not overlap.
    const earlier = tasks.find((other) => !hasEnded(other));
    if (earlier) return blockedBy(faultOfStopping(earlier, situation));
    draft.first({ do: "startPod", pod: wanted });
    return BUSY;
  }

  const { name = "", uid = "", annotations, ownerReferences = [] } = pod.metadata ?? {};
  const isOwn = ownerReferences.some((owner) => owner.uid === draft.revision.rc.metadata?.uid);
  const isCurrent = isOwn && annotations?.[TASK_ATTEMPT] === String(journal.attempt);
  if (isCurrent && !journal.story.some((entry) => entry.pod?.uid === uid)) {
    draft.log(words.running, { name, uid });
    draft.noteProgress();
  }
  if (isCurrent && pod.status?.phase === "Succeeded") {
    draft.log(words.succeeded);
    return FINISHED;
  }
  if (isShuttingDown(pod)) return blockedBy(faultOfStopping(pod, situation));
  if (!isCurrent || wasDisrupted(pod)) {
    draft.first({ do: "deletePod", pod });
    return BUSY;
  }
  if (pod.status?.phase === "Failed") {
    draft.log(words.failed);
    return blockedBy(failureOf(pod), "failed");
  }

  const fault = faultOfPod(pod, situation);
  const isRunning = pod.status?.containerStatuses?.some(({ state }) => state?.running);
  return isRunning && fault.of !== "infrastructure" ? BUSY : blockedBy(fault);
}

/** Whether a pod ended because its node did. That is no result, so the pod is run again. */
function wasDisrupted(pod: Pod): boolean {
  const { phase, conditions = [] } = pod.status ?? {};
  const isLost = containerStatusesOf(pod).some(({ state }) => state?.terminated?.reason?.endsWith("Unknown"));
  return phase === "Failed" && (isLost || conditions.some(({ type }) => type === "DisruptionTarget"));
}

function failureOf(pod: Pod): RolloutFault {
  const exit = containerStatusesOf(pod).find(({ state }) => state?.terminated?.exitCode)?.state?.terminated;
  const how = exit ? `exited with code ${exit.exitCode}` : "failed";
  const detail = exit?.message ?? pod.status?.message;
  const message = `pod ${pod.metadata?.name} ${how}${detail ? `: ${detail.trim()}` : ""}`;
  return { of: "application", reason: "TaskFailed", message, pod };
}
