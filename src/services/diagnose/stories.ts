import { groupBy } from "#core/support/collections";
import { CAUSES, type Cause } from "./finding.ts";
import { imageKey, isSameImage } from "./image-names.ts";
import { type Fault, isLater, type Ledger, type Story } from "./ledger.ts";
import { mayBeSame, stillStanding } from "./past.ts";
import { inContext } from "./pull-stories.ts";
import { KUBELETS_OWN } from "./rules/facts.ts";
import { anyOf, hasPassed } from "./rules/rule.ts";

/** Sorts what is still wrong into root causes with their symptoms, the best founded first. */
export function storiesOf(ledger: Ledger): Story[] {
  const standing = stillStanding(ledger.faults, ledger.progress);
  const hasPulled = ledger.progress.some(({ passed }) => hasPassed(passed, "pull"));
  const secrets = standing.filter((fault) => fault.cause === "pull-secret-missing" && isOfPullSecret(fault, ledger));
  const faults = standing.filter(({ cause }) => cause !== "pull-secret-missing");
  const plain = gathered(withoutSuperseded(withoutOwnWords(withoutHearsay(faults, hasPulled))));
  const stories = plain.map((story) => inContext(story, { stories: plain, secrets, ledger }));
  if (stories.length === 0 && !hasPulled) return gathered(secrets);
  return stories.sort((a, b) => doubtOf(a) - doubtOf(b) || CAUSES.indexOf(a.cause) - CAUSES.indexOf(b.cause));
}

function isOfPullSecret({ text }: Fault, ledger: Ledger): boolean {
  return /pull ?secret/i.test(text) || ledger.hints("pull secret").some(({ name }) => text.includes(`"${name}"`));
}

/** What a person says counts only where no program says better. */
function withoutHearsay(faults: Fault[], hasPulled: boolean): Fault[] {
  const isHearsay = ({ source, doubtful }: Fault) => source === "prose" && doubtful;
  const hasReason = faults.some((fault) => !isHearsay(fault) && fault.cause !== "unknown");
  return faults.filter((fault) => !isHearsay(fault) || !(hasReason || (hasPulled && fault.stage === "pull")));
}

const kubeletsOwn = anyOf(KUBELETS_OWN);

/** A container that crashes has started. What it says of secrets or registries is its own affair, not the node's. */
function withoutOwnWords(faults: Fault[]): Fault[] {
  if (!faults.some(({ cause }) => cause === "crash-loop")) return faults;
  const lacksConfig = faults.some(
    ({ cause, source, text }) => cause === "config-missing" && (source === "event" || kubeletsOwn.test(text)),
  );
  const isOwnWord = ({ cause, stage, text, ownOutput }: Fault) =>
    cause === "config-missing" ? !lacksConfig : ownOutput && !hasPassed(stage, "run") && !kubeletsOwn.test(text);
  return faults.filter((fault) => !isOwnWord(fault));
}

/** When a pod's pull fails first for one reason and then for another, the last is the one to mend. */
function withoutSuperseded(faults: Fault[]): Fault[] {
  const reasons = faults.filter(({ stage, symptom, image }) => stage === "pull" && !symptom && image);
  const attempts = groupBy(reasons, ({ image = "", object, source }) => `${source} ${object?.name} ${imageKey(image)}`);
  // Retrying a broken pull trips limits and deadlines, which then say nothing of why it broke.
  const isTelling = ({ likely, cause }: Fault) => !likely && cause !== "rate-limited" && cause !== "pull-timeout";
  const replaces = (later: Fault, fault: Fault) =>
    isTelling(later) && later.cause !== fault.cause && isLater(later.moment, fault.moment);
  const superseded = new Set(
    [...attempts.values()].flatMap((group) => group.filter((fault) => group.some((other) => replaces(other, fault)))),
  );
  return faults.filter((fault) => !superseded.has(fault));
}

function gathered(faults: Fault[]): Story[] {
  const stories: Story[] = [];
  for (const fault of faults.toSorted((a, b) => shallownessOf(a) - shallownessOf(b))) {
    const same = stories.find((story) => isSameRoot(story, fault));
    const deeper = same ? undefined : stories.find((story) => explains(story, fault));
    if (same) {
      same.roots.push(fault);
      same.likely &&= fault.likely;
    } else if (deeper) {
      deeper.symptoms.push(fault);
    } else {
      const { cause, says, likely, image } = fault;
      stories.push({ cause, says, likely, image, roots: [fault], symptoms: [] });
    }
  }
  return stories;
}

/** Deeper faults are placed first, so that shallower ones find them, and the clearest of a kind speaks for it. */
function shallownessOf({ cause, stage, symptom, likely, image }: Fault): number {
  const vagueness = (likely ? 2 : 0) + (image ? 0 : 1);
  if (cause === "nodes-not-ready") return 10 + Number(symptom);
  if (!symptom) return vagueness;
  if (stage === "rollout" || stage === "recycle") return 30;
  return (cause === "unknown" && stage !== "pull" ? 40 : 20) + vagueness;
}

function isSameRoot({ cause, says, image, roots: [root] }: Story, fault: Fault): boolean {
  if (cause !== fault.cause || root.symptom !== fault.symptom) return false;
  if (root.stage !== "pull" || fault.stage !== "pull") return says === fault.says;
  return fault.image && image ? isSameImage(fault.image, image) : !image || mayBeSame(root.object, fault.object);
}

const NODE_TROUBLE: Cause[] = ["network-plugin", "disk-full", "nodes-not-ready"];

function explains({ cause, image, roots, symptoms }: Story, fault: Fault): boolean {
  const [root] = roots;
  if (fault.cause === "nodes-not-ready")
    return cause === "network-plugin" || (fault.symptom && NODE_TROUBLE.includes(cause));
  if (!fault.symptom) return false;
  if (fault.cause === "unschedulable" && NODE_TROUBLE.includes(cause)) return true;
  if (fault.stage === "rollout") return true;
  if (fault.stage === "pull" && fault.image && image) return isSameImage(fault.image, image);
  const isRelated = ({ object }: Fault) =>
    mayBeSame(object, fault.object) || (fault.stage === "recycle" && /recycl/.test(object?.name ?? ""));
  if (!roots.some(isRelated) && !symptoms.some(isRelated)) return false;
  if (fault.stage === "recycle") return cause !== "unknown";
  if (fault.stage === "pull") return root.stage === "pull" || cause === "disk-full";
  return fault.cause === "unknown" || fault.likely || fault.stage === root.stage || fault.cause === cause;
}

/** A reason comes before a symptom, and a symptom of its own kind before one that could be anything. */
function doubtOf({ cause, likely, roots }: Story): number {
  const [{ stage, symptom }] = roots;
  if (cause === "unknown") return stage === "pull" || !symptom ? 3 : 5;
  if (symptom && stage !== "pull") return !likely && (stage === "run" || stage === "mount") ? 2 : 4;
  // A command that names no image is somebody's experiment, and may fail for a reason of its own.
  return roots.every(({ doubtful, source, image }) => doubtful || (source === "command" && !image)) ? 1 : 0;
}
