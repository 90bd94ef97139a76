import { groupBy } from "#core/support/collections";
import { activeFaults, mayBeSame } from "./active-faults.ts";
import { CAUSES, type Cause } from "./finding.ts";
import { imageKey, isSameImage } from "./image-names.ts";
import { type CauseGroup, isLater, type Observations, type ObservedFault } from "./observations.ts";
import { refinePullCause } from "./pull-causes.ts";
import { FROM_KUBELET } from "./rules/facts.ts";
import { anyOf, hasPassed } from "./rules/rule.ts";

/** Groups the active faults into root causes with their symptoms, the most certain first. */
export function groupByCause(observed: Observations): CauseGroup[] {
  const active = activeFaults(observed.faults, observed.progress);
  const hasPulled = observed.progress.some(({ passed }) => hasPassed(passed, "pull"));
  const secrets = active.filter((fault) => fault.cause === "pull-secret-missing" && isAboutPullSecret(fault, observed));
  const faults = active.filter(({ cause }) => cause !== "pull-secret-missing");
  const plain = groupFaults(withoutSuperseded(withoutContainerOutput(withoutUserClaims(faults, hasPulled))));
  const groups = plain.map((group) => refinePullCause(group, { groups: plain, secrets, observed }));
  if (groups.length === 0 && !hasPulled) return groupFaults(secrets);
  return groups.sort(
    (a, b) => uncertaintyOf(a) - uncertaintyOf(b) || CAUSES.indexOf(a.cause) - CAUSES.indexOf(b.cause),
  );
}

function isAboutPullSecret({ text }: ObservedFault, observed: Observations): boolean {
  return /pull ?secret/i.test(text) || observed.hints("pull secret").some(({ name }) => text.includes(`"${name}"`));
}

/** Drops what a person wrote in prose when a program's output gives a reason. */
function withoutUserClaims(faults: ObservedFault[], hasPulled: boolean): ObservedFault[] {
  const isUserClaim = ({ source, doubtful }: ObservedFault) => source === "prose" && doubtful;
  const hasReason = faults.some((fault) => !isUserClaim(fault) && fault.cause !== "unknown");
  return faults.filter((fault) => !isUserClaim(fault) || !(hasReason || (hasPulled && fault.stage === "pull")));
}

const fromKubelet = anyOf(FROM_KUBELET);

/** A crashing container has started, so errors about secrets or registries in its output are not the node's. */
function withoutContainerOutput(faults: ObservedFault[]): ObservedFault[] {
  if (!faults.some(({ cause }) => cause === "crash-loop")) return faults;
  const lacksConfig = faults.some(
    ({ cause, source, text }) => cause === "config-missing" && (source === "event" || fromKubelet.test(text)),
  );
  const isContainerOutput = ({ cause, stage, text, ownOutput }: ObservedFault) =>
    cause === "config-missing" ? !lacksConfig : ownOutput && !hasPassed(stage, "run") && !fromKubelet.test(text);
  return faults.filter((fault) => !isContainerOutput(fault));
}

/** When a pod's pull fails first for one reason and then for another, only the last reason counts. */
function withoutSuperseded(faults: ObservedFault[]): ObservedFault[] {
  const reasons = faults.filter(({ stage, symptom, image }) => stage === "pull" && !symptom && image);
  const attempts = groupBy(reasons, ({ image = "", object, source }) => `${source} ${object?.name} ${imageKey(image)}`);
  // Retrying a broken pull trips limits and deadlines, which then say nothing of why it broke.
  const isConclusive = ({ likely, cause }: ObservedFault) =>
    !likely && cause !== "rate-limited" && cause !== "pull-timeout";
  const replaces = (later: ObservedFault, fault: ObservedFault) =>
    isConclusive(later) && later.cause !== fault.cause && isLater(later.moment, fault.moment);
  const superseded = new Set(
    [...attempts.values()].flatMap((group) => group.filter((fault) => group.some((other) => replaces(other, fault)))),
  );
  return faults.filter((fault) => !superseded.has(fault));
}

function groupFaults(faults: ObservedFault[]): CauseGroup[] {
  const groups: CauseGroup[] = [];
  for (const fault of faults.toSorted((a, b) => groupingOrder(a) - groupingOrder(b))) {
    const same = groups.find((group) => isSameRoot(group, fault));
    const deeper = same ? undefined : groups.find((group) => explains(group, fault));
    if (same) {
      same.roots.push(fault);
      same.likely &&= fault.likely;
    } else if (deeper) {
      deeper.symptoms.push(fault);
    } else {
      const { cause, says, likely, image } = fault;
      groups.push({ cause, says, likely, image, roots: [fault], symptoms: [] });
    }
  }
  return groups;
}

/** Orders causes before symptoms, so that a symptom finds its group, and the clearest fault of a group first. */
function groupingOrder({ cause, stage, symptom, likely, image }: ObservedFault): number {
  const vagueness = (likely ? 2 : 0) + (image ? 0 : 1);
  if (cause === "nodes-not-ready") return 10 + Number(symptom);
  if (!symptom) return vagueness;
  if (stage === "rollout" || stage === "recycle") return 30;
  return (cause === "unknown" && stage !== "pull" ? 40 : 20) + vagueness;
}

function isSameRoot({ cause, says, image, roots: [root] }: CauseGroup, fault: ObservedFault): boolean {
  if (cause !== fault.cause || root.symptom !== fault.symptom) return false;
  if (root.stage !== "pull" || fault.stage !== "pull") return says === fault.says;
  return fault.image && image ? isSameImage(fault.image, image) : !image || mayBeSame(root.object, fault.object);
}

const NODE_CAUSES: Cause[] = ["network-plugin", "disk-full", "nodes-not-ready"];

function explains({ cause, image, roots, symptoms }: CauseGroup, fault: ObservedFault): boolean {
  const [root] = roots;
  if (fault.cause === "nodes-not-ready")
    return cause === "network-plugin" || (fault.symptom && NODE_CAUSES.includes(cause));
  if (!fault.symptom) return false;
  if (fault.cause === "unschedulable" && NODE_CAUSES.includes(cause)) return true;
  if (fault.stage === "rollout") return true;
  if (fault.stage === "pull" && fault.image && image) return isSameImage(fault.image, image);
  const isRelated = ({ object }: ObservedFault) =>
    mayBeSame(object, fault.object) || (fault.stage === "recycle" && /recycl/.test(object?.name ?? ""));
  if (!roots.some(isRelated) && !symptoms.some(isRelated)) return false;
  if (fault.stage === "recycle") return cause !== "unknown";
  if (fault.stage === "pull") return root.stage === "pull" || cause === "disk-full";
  return fault.cause === "unknown" || fault.likely || fault.stage === root.stage || fault.cause === cause;
}

/** Ranks a cause before a symptom, and a specific symptom before one that could have any cause. */
function uncertaintyOf({ cause, likely, roots }: CauseGroup): number {
  const [{ stage, symptom }] = roots;
  if (cause === "unknown") return stage === "pull" || !symptom ? 3 : 5;
  if (symptom && stage !== "pull") return !likely && (stage === "run" || stage === "mount") ? 2 : 4;
  // A command that names no image is somebody's experiment, and may fail for a reason of its own.
  return roots.every(({ doubtful, source, image }) => doubtful || (source === "command" && !image)) ? 1 : 0;
}
