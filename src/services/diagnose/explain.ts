import { uniqueBy } from "#core/support/collections";
import { groupByCause } from "./cause-groups.ts";
import { type ClientCommand, type Finding, isImageCause, type ObjectName, uniqueNames } from "./finding.ts";
import { imageKey } from "./image-names.ts";
import { nextStep } from "./next-step.ts";
import { notesOn } from "./notes.ts";
import type { CauseGroup, Observations, ObservedFault } from "./observations.ts";
import { hasPassed } from "./rules/rule.ts";
import { excerpt, safeText } from "./safe-text.ts";

const MAX_EVIDENCE = 4;

/** Gives at least one finding, the most certain first. With no active fault it is `healthy` or `unknown`. */
export function findingsOf(observed: Observations): [Finding, ...Finding[]] {
  const client = observed.hints("openshift").length > 0 ? "oc" : "kubectl";
  const [first = findingWithoutFault(observed, client), ...others] = groupByCause(observed).map((group) =>
    findingOf(group, observed, client),
  );
  return [first, ...others];
}

function findingOf(group: CauseGroup, observed: Observations, client: ClientCommand): Finding {
  const { cause, roots, symptoms, elsewhere } = group;
  const faults = [...roots, ...symptoms];
  const isAboutImage = isImageCause(cause) || roots[0].stage === "pull";
  const image = isAboutImage && group.image ? safeText(group.image) : null;
  // That a pod is not ready adds nothing once more is known.
  const informative = symptoms.filter(({ cause, stage }) => cause !== "unknown" || stage === "pull");
  const distinct = uniqueBy([...roots, ...informative], ({ says }) => says);
  const evidence = [...new Set(distinct.slice(0, MAX_EVIDENCE).map(({ text, at }) => excerpt(text, at)))];
  const affected = objectsOf(faults);
  return {
    cause,
    image,
    confidence: group.likely || cause === "unknown" ? "likely" : "certain",
    summary: summaryOf(group),
    chain: chainOf(group, distinct),
    evidence,
    notes: notesOn(group, observed).map(safeText),
    ...nextStep(cause, { image, affected, evidence, elsewhere, client }),
    affected,
  };
}

function summaryOf({ cause, says, roots: [root] }: CauseGroup): string {
  if (cause === "sandbox-image") return `The sandbox image cannot be pulled${root.symptom ? "" : `: ${says}`}.`;
  const sentence = says.charAt(0).toUpperCase() + says.slice(1);
  return cause === "unknown" && root.symptom ? `${sentence}, and the input does not say why.` : `${sentence}.`;
}

function chainOf({ cause, says }: CauseGroup, faults: ObservedFault[]): string[] {
  const links = faults.map((fault) => fault.says);
  if (cause !== "sandbox-image") return [...new Set([says, ...links])];
  const reasons = faults.filter(({ symptom }) => !symptom).map((fault) => fault.says);
  const effects = faults.filter(({ stage }) => stage === "rollout" || stage === "recycle").map((fault) => fault.says);
  return [...reasons, "the sandbox (pause) image cannot be pulled", "no pod can start on the node", ...effects];
}

function objectsOf(seen: { object?: ObjectName }[]): ObjectName[] {
  const objects = seen.flatMap(({ object }) => (object?.name ? object : []));
  const qualified = new Set(objects.flatMap(({ name, namespace }) => (namespace ? name : [])));
  const fullest = objects.filter(({ name, namespace }) => namespace || !qualified.has(name));
  return uniqueNames(fullest).map(({ kind, name, namespace }) => ({
    kind: safeText(kind),
    name: safeText(name),
    ...(namespace && { namespace: safeText(namespace) }),
  }));
}

function findingWithoutFault(observed: Observations, client: ClientCommand): Finding {
  const { faults, progress } = observed;
  const isReady = progress.some(({ passed }) => passed === "run");
  const pulled = new Set(progress.flatMap(({ passed, image }) => (passed === "pull" && image ? imageKey(image) : [])));
  const pendingPull = isReady ? undefined : progress.findLast(({ image }) => image && !pulled.has(imageKey(image)));
  const successes = progress.filter(({ passed }) => hasPassed(passed, faults.length > 0 ? "pull" : "create"));
  const isHealthy = successes.length > 0 && !pendingPull && !observed.overflowed;
  const shown = isHealthy ? successes : pendingPull ? [pendingPull] : progress;
  const cause = isHealthy ? "healthy" : "unknown";
  const affected = objectsOf(shown);
  const past = uniqueBy(faults, ({ says }) => says).filter(({ symptom }) => !symptom);
  return {
    cause,
    image: pendingPull?.image ? safeText(pendingPull.image) : null,
    confidence: isHealthy && isReady ? "certain" : "likely",
    summary: isHealthy
      ? `Nothing is failing${faults.length > 0 ? ": the errors shown are past or harmless" : ""}.`
      : `The input shows ${pendingPull ? "a pull that has not ended, and " : ""}no error that would keep a pod from starting.`,
    chain: [],
    evidence: shown.slice(-2).map(({ text }) => excerpt(text)),
    notes: past.map(({ says }) => `Past or harmless: ${says}.`),
    ...nextStep(cause, { affected, client }),
    affected,
  };
}
